apiVersion: 1

datasources:
  - name: Prometheus (warpsight)
    uid: warpsight-prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    jsonData:
      # The scrape interval, from which Grafana derives $__rate_interval.
      timeInterval: 5s
