# For `promtool test rules`. In each case a is in trouble, and b is well.
rule_files: [../rules/router.yml]
evaluation_interval: 1m

tests:
  - name: HivenetRouterKVCachePressure
    interval: 1m
    input_series:
      - {series: 'hivenet_router_agent_engine_kv_cache_utilization{peer_id="a"}', values: 0.95x30}
      - {series: 'hivenet_router_agent_engine_kv_cache_utilization{peer_id="b"}', values: 0.9x30}
    alert_rule_test:
      - alertname: HivenetRouterKVCachePressure
        eval_time: 20m
        exp_alerts:
          - exp_labels: {peer_id: a, severity: warning}
            exp_annotations: {summary: "High KV-cache use on a"}

  - name: HivenetRouterEngineQueue
    interval: 1m
    input_series:
      - {series: 'hivenet_router_agent_engine_waiting_requests{peer_id="a"}', values: 11x30}
      - {series: 'hivenet_router_agent_engine_waiting_requests{peer_id="b"}', values: 10x19 50 50}
    alert_rule_test:
      - alertname: HivenetRouterEngineQueue
        eval_time: 20m
        exp_alerts:
          - exp_labels: {peer_id: a, severity: warning}
            exp_annotations: {summary: "Backend queue on a"}

  - name: HivenetRouterTTFTDegradation
    interval: 1m
    input_series:
      - {series: 'hivenet_router_agent_engine_p90_ttft_seconds{peer_id="a"}', values: 0.6x30}
      - {series: 'hivenet_router_agent_engine_p90_ttft_seconds{peer_id="b"}', values: 0.5x30}
    alert_rule_test:
      - alertname: HivenetRouterTTFTDegradation
        eval_time: 20m
        exp_alerts:
          - exp_labels: {peer_id: a, severity: warning}
            exp_annotations: {summary: "High P90 TTFT on a"}

  - name: HivenetRouterVLLMPreemptions
    interval: 1m
    input_series:
      - {series: 'hivenet_router_agent_engine_preemptions_total{peer_id="a"}', values: 0+1x30}
      - {series: 'hivenet_router_agent_engine_preemptions_total{peer_id="b"}', values: 90x12 0x18}
    alert_rule_test:
      - alertname: HivenetRouterVLLMPreemptions
        eval_time: 20m
        exp_alerts:
          - exp_labels: {peer_id: a, severity: warning}
            exp_annotations: {summary: "vLLM preemptions are increasing on a"}

  - name: WarpsightReplicaStalled
    interval: 1m
    input_series:
      - {series: 'hivenet_router_agent_stalled{peer_id="a"}', values: 1x30}
      - {series: 'hivenet_router_agent_stalled{peer_id="b"}', values: 0x19 1}
    alert_rule_test:
      - alertname: WarpsightReplicaStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {peer_id: a, severity: critical}
            exp_annotations: {summary: "a has work and makes no progress; read its /signals, then restart it"}

  - name: WarpsightReplicaUnhealthy
    interval: 1m
    input_series:
      - {series: 'hivenet_router_routing_agent_healthy{peer_id="a"}', values: 0x30}
      - {series: 'hivenet_router_routing_agent_healthy{peer_id="b"}', values: 1x30}
    alert_rule_test:
      - alertname: WarpsightReplicaUnhealthy
        eval_time: 20m
        exp_alerts:
          - exp_labels: {peer_id: a, severity: warning}
            exp_annotations: {summary: "The engine of a fails its health checks"}

  - name: WarpsightSnapshotStale
    interval: 1m
    input_series:
      - {series: 'hivenet_router_agent_engine_snapshot_age_seconds{peer_id="a"}', values: 0+60x30}
      - {series: 'hivenet_router_agent_engine_snapshot_age_seconds{peer_id="b"}', values: 0.4x30}
    alert_rule_test:
      - alertname: WarpsightSnapshotStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: {peer_id: a, severity: warning}
            exp_annotations: {summary: "a cannot scrape its engine, so gates use old values and hangs go unseen"}

  - name: WarpsightRequestsRefused
    interval: 1m
    input_series:
      - {series: 'hivenet_router_policy_exhausted_total{model="a"}', values: 0+9x30}
      - {series: 'hivenet_router_policy_exhausted_total{model="b"}', values: 9x30}
    alert_rule_test:
      - alertname: WarpsightRequestsRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {model: a, severity: critical}
            exp_annotations: {summary: "The router finds no replica for requests to a"}

  - name: WarpsightPolicyReloadFailed
    interval: 1m
    input_series:
      - {series: 'hivenet_router_policy_reload_total{instance="a", result="error"}', values: 0x15 1x15}
      - {series: 'hivenet_router_policy_reload_total{instance="b", result="error"}', values: 0x30}
    alert_rule_test:
      - alertname: WarpsightPolicyReloadFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "The router a refused a new policy and keeps the old one"}
