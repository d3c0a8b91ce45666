# Provisions the Grafana of compose.yaml.
apiVersion: 1
datasources:
  - name: Pyroscope
    type: grafana-pyroscope-datasource
    url: http://pyroscope:4040
    # A multiple of dwell's windows of 10 s. The default of 15 s would hold one and two in turn.
    jsonData: {minStep: 20s}
  - name: Prometheus
    type: prometheus
    url: http://prometheus:9090
