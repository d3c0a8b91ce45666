# Prometheus scrapes dwell's metrics. dwell must listen on an address that Prometheus reaches, with
# a token; put a copy of that in a file called token, beside this one.
rule_files: [../alerts.yaml]
scrape_configs:
  - job_name: dwell
    scrape_interval: 30s
    authorization:
      credentials_file: token
    static_configs:
      - targets: ["dwell-host:9747"]
