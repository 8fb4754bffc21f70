# The jobs are named as in deploy/prometheus, whose alerts select them.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: warpsight-engine
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: warpsight-engine}
  podMetricsEndpoints:
    - port: signals
      path: /metrics
      interval: 5s
      authorization:
        credentials: {name: warpsight-keys, key: listen}
      relabelings:
        - {targetLabel: job, replacement: warpsight}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: warpsight-router
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: warpsight-router}
  podMetricsEndpoints:
    - port: metrics
      path: /metrics
      interval: 5s
      authorization:
        credentials: {name: warpsight-keys, key: admin}
      relabelings:
        - {targetLabel: job, replacement: warpsight-router}
