# Each case lists every alert that fires, so it also shows that the others stay quiet.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: an idle feed, and a backlog that is being worked off, raise nothing
    interval: 1m
    input_series:
      - &up {series: 'up{job="deadpan"}', values: 1x160}
      - {series: 'deadpan_lag_records{job="deadpan", instance="idle"}', values: 0x120}
      - {series: 'deadpan_commit_age_seconds{job="deadpan", instance="idle"}', values: 0+60x120}
      - {series: 'deadpan_lag_records{job="deadpan"}', values: 900000-1000x120}
      - &committing {series: 'deadpan_commit_age_seconds{job="deadpan"}', values: 2x120}
      - {series: 'deadpan_explanations_pending{job="deadpan"}', values: 9000-10x120}
      - {series: 'deadpan_waiting{job="deadpan", on="kafka"}', values: 0x56 1x2 0x60}
      - {series: 'deadpan_replicas{job="deadpan", deployment="Detector"}', values: 0x5 1x115}
      - &posts {series: 'deadpan_records_total{job="deadpan", kind="post"}', values: 0+1000x120}
      - {series: 'deadpan_records_total{job="deadpan", kind="rejected"}', values: 0+10x120}
      - {series: 'deadpan_picture_failures_total{job="deadpan"}', values: 0+50x120}
      - {series: 'deadpan_offset_gaps_total{job="deadpan"}', values: 0x120}
      - &served {series: 'deadpan_http_requests_total{job="deadpan", code="200"}', values: 0+9x120}
      - {series: 'deadpan_http_requests_total{job="deadpan", code="429"}', values: 0+90x120}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 9m}
      - {expr: *firing, eval_time: 59m}

  - name: a target that fails
    interval: 1m
    input_series:
      - {series: 'up{job="deadpan"}', values: 1 0x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m}
      - expr: *firing
        eval_time: 7m
        exp_samples: [{labels: '{alertname="DeadpanDown"}', value: 1}]

  - name: no target at all
    interval: 1m
    promql_expr_test:
      - expr: *firing
        eval_time: 7m
        exp_samples: [{labels: '{alertname="DeadpanDown"}', value: 1}]

  - name: the store is away
    interval: 1m
    input_series:
      - *up
      - {series: 'deadpan_waiting{job="deadpan", on="store"}', values: 1x10}
    alert_rule_test:
      - alertname: DeadpanWaiting
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: deadpan, "on": store, severity: critical}
            exp_annotations: {summary: deadpan is waiting on store. `deadpan status` says why.}

  - name: a receiver keeps refusing
    interval: 1m
    input_series:
      - *up
      - {series: 'deadpan_delivery_failures{job="deadpan"}', values: 2x15}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m}
      - expr: *firing
        eval_time: 11m
        exp_samples: [{labels: '{alertname="DeadpanDeliveryFailing"}', value: 1}]

  - name: lag with an old commit, or with none yet
    interval: 1m
    input_series:
      - *up
      - {series: 'deadpan_lag_records{job="deadpan", instance="old"}', values: 5x20}
      - {series: 'deadpan_commit_age_seconds{job="deadpan", instance="old"}', values: 0+60x20}
      - {series: 'deadpan_lag_records{job="deadpan", instance="new"}', values: 5x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples: [{labels: '{alertname="DeadpanStalled"}', value: 2}]

  - name: a gap, also in a replica's first sample, is reported for an hour
    interval: 1m
    input_series:
      - *up
      - {series: 'deadpan_offset_gaps_total{job="deadpan", instance="old"}', values: 0x69 1x90}
      - {series: 'deadpan_offset_gaps_total{job="deadpan", instance="new"}', values: _x70 1x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 65m}
      - expr: *firing
        eval_time: 75m
        exp_samples: [{labels: '{alertname="DeadpanRecordsLost"}', value: 2}]
      - {expr: *firing, eval_time: 140m}

  - name: a feed that outruns the pipeline, whose explainer is gone
    interval: 1m
    input_series:
      - *up
      - *committing
      - {series: 'deadpan_lag_records{job="deadpan", topic="posts"}', values: 20000+500x60}
      - {series: 'deadpan_explanations_pending{job="deadpan"}', values: 2000+10x60}
      - {series: 'deadpan_replicas{job="deadpan", deployment="Explainer"}', values: 0x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="DeadpanFallingBehind"}', value: 1}
          - {labels: '{alertname="DeadpanExplanationsBehind"}', value: 1}
          - {labels: '{alertname="DeadpanNoReplicas"}', value: 1}

  - name: unreadable records, failing pictures and server errors
    interval: 1m
    input_series:
      - *up
      - *posts
      - *served
      - {series: 'deadpan_records_total{job="deadpan", kind="rejected"}', values: 0+100x60}
      - {series: 'deadpan_picture_failures_total{job="deadpan"}', values: 0+300x60}
      - {series: 'deadpan_http_requests_total{job="deadpan", code="503"}', values: 0+1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="DeadpanManyRejects"}', value: 1}
          - {labels: '{alertname="DeadpanPicturesFailing"}', value: 1}
          - {labels: '{alertname="DeadpanApiErrors"}', value: 1}

  - name: upkeep that fails twice
    interval: 1m
    input_series:
      - {series: 'deadpan_upkeep_failed{job="deadpan"}', values: 1x120}
      - {series: 'up{job="deadpan"}', values: 1x120}
    promql_expr_test:
      - expr: *firing
        eval_time: 95m
        exp_samples:
          - {labels: '{alertname="DeadpanUpkeepFailing"}', value: 1}
