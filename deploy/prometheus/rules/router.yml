# The thresholds are starting points: fit them to your models and objectives.
groups:
  - name: hivenet-router-engine
    rules:
      - alert: HivenetRouterKVCachePressure
        expr: hivenet_router_agent_engine_kv_cache_utilization > 0.90
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "High KV-cache use on {{ $labels.peer_id }}"

      - alert: HivenetRouterEngineQueue
        expr: hivenet_router_agent_engine_waiting_requests > 10
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Backend queue on {{ $labels.peer_id }}"

      - alert: HivenetRouterTTFTDegradation
        expr: hivenet_router_agent_engine_p90_ttft_seconds > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "High P90 TTFT on {{ $labels.peer_id }}"

      - alert: HivenetRouterVLLMPreemptions
        expr: clamp_min(delta(hivenet_router_agent_engine_preemptions_total[5m]), 0) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "vLLM preemptions are increasing on {{ $labels.peer_id }}"

  - name: warpsight-router
    rules:
      - alert: WarpsightReplicaStalled
        expr: hivenet_router_agent_stalled == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.peer_id }} has work and makes no progress; read its /signals, then restart it"

      - alert: WarpsightReplicaUnhealthy
        expr: hivenet_router_routing_agent_healthy == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The engine of {{ $labels.peer_id }} fails its health checks"

      - alert: WarpsightSnapshotStale
        expr: hivenet_router_agent_engine_snapshot_age_seconds > 30
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.peer_id }} cannot scrape its engine, so gates use old values and hangs go unseen"

      - alert: WarpsightRequestsRefused
        expr: sum by (model) (rate(hivenet_router_policy_exhausted_total[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "The router finds no replica for requests to {{ $labels.model }}"

      - alert: WarpsightPolicyReloadFailed
        expr: sum by (instance) (increase(hivenet_router_policy_reload_total{result="error"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The router {{ $labels.instance }} refused a new policy and keeps the old one"
