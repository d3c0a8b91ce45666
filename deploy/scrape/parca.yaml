# Parca scrapes dwell: parca --config-path=parca.yaml
# On loopback, Parca's user must be in the group dwell. For a dwell with a token, add to both jobs:
#   authorization: {credentials_file: /etc/parca/dwell.token}
#
# The parameters are __param_ labels. To a job's `params` Parca would add `seconds` once for each
# host, and dwell refuses that.
object_storage:
  bucket:
    type: FILESYSTEM
    config: {directory: ./data}

scrape_configs:
  - job_name: dwell-cpu
    scrape_interval: 10s
    scrape_timeout: 20s
    static_configs:
      - targets: &hosts ["127.0.0.1:9747"]
        labels:
          __param_labels: service_name,comm,build_id
    profiling_config:
      pprof_config:
        process_cpu: {enabled: true, path: /debug/pprof/profile, delta: true}
        memory: {enabled: false}
        block: {enabled: false}
        goroutine: {enabled: false}
        mutex: {enabled: false}

  - job_name: dwell-offcpu
    scrape_interval: 10s
    scrape_timeout: 20s
    static_configs:
      - targets: *hosts
        labels:
          __param_type: offcpu
          __param_labels: service_name,comm,build_id,state,reason,idle
    profiling_config:
      pprof_config:
        offcpu: {enabled: true, path: /debug/pprof/profile, delta: true}
        process_cpu: {enabled: false}
        memory: {enabled: false}
        block: {enabled: false}
        goroutine: {enabled: false}
        mutex: {enabled: false}
