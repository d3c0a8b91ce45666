# Provisions the Grafana of compose.yaml.
apiVersion: 1
providers:
  - name: dwell
    options:
      path: /etc/grafana/dashboards
