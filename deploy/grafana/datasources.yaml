# Provisions the Grafana of compose.yaml.
apiVersion: 1
datasources:
  - name: Pyroscope
    type: grafana-pyroscope-datasource
    url: http://pyroscope:4040
  - name: Prometheus
    type: prometheus
    url: http://prometheus:9090
