apiVersion: 1

providers:
  - name: warpsight
    folder: warpsight
    type: file
    options:
      path: /etc/grafana/dashboards/warpsight
