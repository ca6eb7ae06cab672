apiVersion: 1
providers:
  - name: deadpan
    type: file
    options:
      path: /etc/grafana/dashboards
