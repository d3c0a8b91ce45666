# Parca scrapes dwell: parca --config-path=parca.yaml
# A job has one set of parameters, so each type takes a job. For a dwell with a token, add to both:
#   authorization: {credentials_file: /etc/parca/dwell.token}
object_storage:
  bucket:
    type: FILESYSTEM
    config: {directory: ./data}

scrape_configs:
  - job_name: dwell-cpu
    scrape_interval: 10s
    scrape_timeout: 20s
    params:
      labels: ["service_name,comm,build_id"]
    static_configs: &hosts
      - targets: ["127.0.0.1:9747"]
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
    params:
      type: [offcpu]
      labels: ["service_name,comm,build_id,state,reason,idle"]
    static_configs: *hosts
    profiling_config:
      pprof_config:
        offcpu: {enabled: true, path: /debug/pprof/profile, delta: true}
        process_cpu: {enabled: false}
        memory: {enabled: false}
        block: {enabled: false}
        goroutine: {enabled: false}
        mutex: {enabled: false}
