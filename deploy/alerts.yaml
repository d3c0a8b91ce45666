# Prometheus's alert rules: for dwell itself, and for what it sees. Suit the thresholds to your hosts.
groups:
  - name: dwell
    rules:
      - alert: DwellDown
        expr: up{job="dwell"} == 0 or dwell_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "dwell on {{ $labels.instance }} is not collecting."
      - alert: DwellHistoryFailing
        expr: dwell_history_failing == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "dwell on {{ $labels.instance }} cannot write its history to disk."
      - alert: DwellPushBehind
        expr: dwell_push_backlog_seconds > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} owes {{ $labels.target }} more than 15 minutes of profiles."
      - alert: DwellPushLosingProfiles
        expr: increase(dwell_push_rejected_seconds_total[15m]) + increase(dwell_push_skipped_seconds_total[15m]) > 60
        labels: {severity: warning}
        annotations:
          summary: "Profiles of {{ $labels.instance }} are rejected by {{ $labels.target }}, or too old for it."
      - alert: DwellLosingStacks
        expr: rate(dwell_lost_seconds_total[10m]) / rate(dwell_profiled_seconds_total[10m]) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no stacks for over 5% of {{ $labels.state }} time; raise max-memory."
      - alert: DwellCostly
        expr: sum without (part) (rate(dwell_cpu_seconds_total[10m])) > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "dwell on {{ $labels.instance }} uses more than half a CPU."
  - name: dwell-waits
    rules:
      - alert: UnitThrottled
        expr: rate(dwell_thread_seconds_total{reason="throttled"}[5m]) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A CPU quota holds back {{ $labels.unit }} on {{ $labels.instance }}."
      - alert: UnitWaitsForLocks
        expr: rate(dwell_thread_seconds_total{reason="lock", idle="false"}[5m]) > 8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "More than eight threads of {{ $labels.unit }} on {{ $labels.instance }} wait for locks."
      - alert: UnitWaitsForMemory
        expr: rate(dwell_thread_seconds_total{reason="memory", idle="false"}[5m]) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.unit }} on {{ $labels.instance }} waits for memory."
