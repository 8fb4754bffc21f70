# Every key, strategy and comparison of the first release, and every field that it can gate on.
models: [large, small]
routing_policy:
  name: preferred
  match:
    region: eu-west
    engine: vllm
    organization: research
    machine: node-1
    gpu_model: NVIDIA H100
    tags: [blue, production]
  exclude_if:
    kv_cache_utilization: {gt: 0.85, hold: 10s}
    running_requests: {gte: 64}
    waiting_requests: {gt: 5}
    avg_ttft_seconds: {gt: 1}
    p90_ttft_seconds: {gt: 2}
    avg_itl_seconds: {gt: 0.05}
    p90_itl_seconds: {gt: 0.1}
    recent_avg_ttft_seconds: {gt: 1.5}
    recent_p90_ttft_seconds: {gt: 2.5}
    recent_avg_itl_seconds: {gt: 0.06}
    recent_p90_itl_seconds: {gt: 0.2}
    snapshot_age_seconds: {gt: 5}
    stalled: {gt: 0}
    gpu_busy_ratio: {lte: 0.01}
    gpu_throttled: {gt: 0}
    gpu_recent_xid_errors: {gt: 0}
    gpu_temperature_c: {gte: 85}
    gpu_util_percent: {gt: 0.99}
    gpu_vram_used_percent: {gt: 0.98}
    cpu_throttled_ratio: {gt: 0.3}
    cpu_usage_percent: {gt: 0.9}
    memory_used_percent: {gt: 0.95}
    capacity_utilization: {gte: 1}
    srtt: {gt: 800}
    success_rate: {lt: 0.9}
    consecutive_failures: {gte: 3}
  strategy: prefix-affinity
  max_tries: 2
fallback_chain:
  - name: anything-alive
    strategy: least-loaded
