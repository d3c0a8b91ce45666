# Pyroscope, Prometheus and Grafana with dwell's dashboard, to try them on one machine.
#
#   docker compose -f deploy/compose.yaml up -d
#   sudo dwell serve --pyroscope-url http://127.0.0.1:4040
#
# Grafana is then at http://localhost:3000, as admin with the password admin.
name: dwell
services:
  pyroscope:
    image: grafana/pyroscope:2.2.1
    command: ["-config.file=/etc/pyroscope/config.yaml", "-usage-stats.enabled=false"]
    ports: ["127.0.0.1:4040:4040"]

  # For the dashboard's last two rows. scrape/prometheus.yaml says what it needs.
  prometheus:
    image: prom/prometheus:v3.5.0
    command: ["--config.file=/etc/prometheus/scrape/prometheus.yaml"]
    extra_hosts: ["dwell-host:host-gateway"]
    volumes: ["./scrape:/etc/prometheus/scrape:ro", "./alerts.yaml:/etc/prometheus/alerts.yaml:ro"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/dwell.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/dwell.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/dwell.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/dwell.json:ro
