# docs/operate/deploy.md says what to do about each. After a change: promtool test rules alerts.test.yaml
groups:
  - name: deadpan
    rules:
      - alert: DeadpanDown
        expr: up{job="deadpan"} == 0 or absent(up{job="deadpan"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: deadpan does not answer, or refuses the token.

      - alert: DeadpanWaiting
        expr: deadpan_waiting == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: deadpan is waiting on {{ $labels.on }}. `deadpan status` says why.

      # An idle feed commits nothing, so an old commit matters only with lag.
      - alert: DeadpanStalled
        expr: |
          sum by (job, instance) (deadpan_lag_records) > 0
          unless on (job, instance) deadpan_commit_age_seconds < 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Records are waiting, and nothing is being committed.

      # `increase` misses a counter whose first sample is already above zero.
      - alert: DeadpanRecordsLost
        expr: |
          sum by (job, instance) (
            deadpan_offset_gaps_total unless deadpan_offset_gaps_total offset 1h
            or increase(deadpan_offset_gaps_total[1h])
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: Kafka's retention removed records before they were read.

      - alert: DeadpanFallingBehind
        expr: deadpan_lag_records > 10000 and deriv(deadpan_lag_records[15m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The lag on {{ $labels.topic }} keeps growing.

      - alert: DeadpanNoReplicas
        expr: deadpan_replicas == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No {{ $labels.deployment }} replica is running.

      - alert: DeadpanExplanationsBehind
        expr: deadpan_explanations_pending > 1000 and deriv(deadpan_explanations_pending[15m]) >= 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Pending explanations are not being worked off.

      - alert: DeadpanUpkeepFailing
        expr: deadpan_upkeep_failed == 1
        for: 90m
        labels: {severity: warning}
        annotations:
          summary: Files are not being merged, nor deleted posts erased.

      - alert: DeadpanDeliveryFailing
        expr: deadpan_delivery_failures > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Alerts or handed-off posts are not being delivered. `deadpan status` says why.

      - alert: DeadpanManyRejects
        expr: |
          sum by (job, instance) (rate(deadpan_records_total{kind="rejected"}[15m]))
          / sum by (job, instance) (rate(deadpan_records_total[15m])) > 0.05
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of records cannot be read.

      - alert: DeadpanPicturesFailing
        expr: |
          sum by (job, instance) (rate(deadpan_picture_failures_total[15m]))
          / sum by (job, instance) (rate(deadpan_records_total{kind="post"}[15m])) > 0.2
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Over 20% of posts are scored without one of their pictures.

      - alert: DeadpanApiErrors
        expr: |
          sum by (job, instance) (rate(deadpan_http_requests_total{code=~"5.."}[5m]))
          / sum by (job, instance) (rate(deadpan_http_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of HTTP requests fail with a server error.
