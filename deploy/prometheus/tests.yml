# promtool test rules deploy/prometheus/tests.yml
rule_files: [rules.yml, alerts.yml]
evaluation_interval: 1m

tests:
  - name: rates are summed over workers, leave out unscored posts, and are corrected
    interval: 1m
    input_series:
      - series: deadpan_posts_total{source="reddit", community="news", status="scored", instance="a"}
        values: 0+60x10
      - series: deadpan_posts_total{source="reddit", community="news", status="scored", instance="b"}
        values: 0+540x10
      - series: deadpan_posts_total{source="reddit", community="news", status="bot"}
        values: 0+300x10
      - series: deadpan_sarcasm_flagged_total{source="reddit", community="news"}
        values: 0+120x10
      - series: deadpan_sarcasm_above_threshold_total{source="reddit", community="news"}
        values: 0+90x10
      - series: deadpan_dimorphic_posts_total{source="reddit", community="news"}
        values: 0+60x10
      - series: deadpan_context_incomplete_total{source="reddit", community="news"}
        values: 0+30x10
      - series: deadpan_xphemisms_total{source="reddit", community="news", topic="death", kind="dysphemism"}
        values: 0+6x10
      - series: deadpan_sarcasm_estimate_slope{model="m", source="reddit"}
        values: 2.5x10
      - series: deadpan_sarcasm_estimate_intercept{model="m", source="reddit"}
        values: -0.125x10
    promql_expr_test:
      - expr: round(source_community:deadpan_scored_posts:rate5m, 0.001)
        eval_time: 10m
        exp_samples: [{labels: '{source="reddit", community="news"}', value: 10}]
      - expr: round(source_community:deadpan_sarcasm_flagged:ratio_rate5m, 0.001)
        eval_time: 10m
        exp_samples: [{labels: '{source="reddit", community="news"}', value: 0.2}]
      - expr: round(source_community:deadpan_sarcasm_estimated:ratio_rate5m, 0.001)
        eval_time: 10m
        exp_samples: [{labels: '{source="reddit", community="news"}', value: 0.25}]
      - expr: round(source_community:deadpan_dimorphic_posts:ratio_rate5m, 0.001)
        eval_time: 10m
        exp_samples: [{labels: '{source="reddit", community="news"}', value: 0.1}]
      - expr: round(source_community:deadpan_context_incomplete:ratio_rate5m, 0.001)
        eval_time: 10m
        exp_samples: [{labels: '{source="reddit", community="news"}', value: 0.05}]
      - expr: round(topic_kind:deadpan_xphemisms:ratio_rate5m, 0.001)
        eval_time: 10m
        exp_samples: [{labels: '{topic="death", kind="dysphemism"}', value: 0.01}]

  - name: one track grows fourfold, and another turns negative
    interval: 1m
    input_series:
      - series: deadpan_track_posts_total{track="loud", sentiment="neutral"}
        values: 0+4x240 976+16x30
      - series: deadpan_track_posts_total{track="loud", sentiment="negative"}
        values: 0+1x240 244+4x30
      - series: deadpan_track_posts_total{track="sour", sentiment="neutral"}
        values: 0+4x240 961+1x30
      - series: deadpan_track_posts_total{track="sour", sentiment="negative"}
        values: 0+1x240 244+4x30
    alert_rule_test:
      - {eval_time: 240m, alertname: DeadpanTrackVolumeSpike, exp_alerts: []}
      - {eval_time: 240m, alertname: DeadpanTrackShareSpike, exp_alerts: []}
      - eval_time: 265m
        alertname: DeadpanTrackVolumeSpike
        exp_alerts:
          - exp_labels: {severity: info, track: loud}
            exp_annotations:
              summary: The track loud has many more posts than usual.
              action: Click the spike on the dashboard of tracks, and read the posts.
      - eval_time: 265m
        alertname: DeadpanTrackShareSpike
        exp_alerts:
          - exp_labels: {severity: info, track: sour, signal: negativity}
            exp_annotations:
              summary: In the track sour, negativity is up.
              action: Click the spike on the dashboard of tracks, and read the posts.

  - name: sarcasm trebles
    interval: 1m
    input_series:
      - series: deadpan_posts_total{source="reddit", community="news", status="scored"}
        values: 0+100x150
      - series: deadpan_sarcasm_flagged_total{source="reddit", community="news"}
        values: 0+5x120 615+15x29
    alert_rule_test:
      - alertname: DeadpanSarcasmSpike
        eval_time: 150m
        exp_alerts:
          - exp_labels: {severity: info, source: reddit, community: news}
            exp_annotations:
              summary: Sarcasm is up on reddit (news).
              action: Click the spike on the dashboard, and read the posts.

  - name: traffic trebles, and sarcasm with it
    interval: 1m
    input_series:
      - series: deadpan_posts_total{source="reddit", community="news", status="scored"}
        values: 0+100x120 12300+300x29
      - series: deadpan_sarcasm_flagged_total{source="reddit", community="news"}
        values: 0+5x120 615+15x29
    alert_rule_test:
      - alertname: DeadpanSarcasmSpike
        eval_time: 150m
        exp_alerts: []

  - name: sarcasm doubles in a community too small to tell
    interval: 1m
    input_series:
      - series: deadpan_posts_total{source="reddit", community="news", status="scored"}
        values: 0+15x150
      - series: deadpan_sarcasm_flagged_total{source="reddit", community="news"}
        values: 0+0.75x120 91.5+1.5x29
    alert_rule_test:
      - alertname: DeadpanSarcasmSpike
        eval_time: 150m
        exp_alerts: []

  - name: harsh talk of a topic grows fivefold
    interval: 1m
    input_series:
      - series: deadpan_posts_total{source="reddit", community="news", status="scored"}
        values: 0+100x150
      - series: deadpan_xphemisms_total{source="reddit", community="news", topic="death", kind="dysphemism"}
        values: 0+1x120 125+5x29
    alert_rule_test:
      - alertname: DeadpanDysphemismSpike
        eval_time: 150m
        exp_alerts:
          - exp_labels: {severity: info, topic: death}
            exp_annotations:
              summary: Harsh talk of death is up.
              action: Read the posts. If one phrase is being tagged wrongly, mute it.

  - name: harsh talk of a topic starts from nothing
    interval: 1m
    input_series:
      - series: deadpan_posts_total{source="reddit", community="news", status="scored"}
        values: 0+100x150
      - series: deadpan_xphemisms_total{source="reddit", community="news", topic="death", kind="dysphemism"}
        values: _x121 5+5x29
    alert_rule_test:
      - alertname: DeadpanDysphemismSpike
        eval_time: 150m
        exp_alerts:
          - exp_labels: {severity: info, topic: death}
            exp_annotations:
              summary: Harsh talk of death is up.
              action: Read the posts. If one phrase is being tagged wrongly, mute it.

  - name: only soft talk grows
    interval: 1m
    input_series:
      - series: deadpan_posts_total{source="reddit", community="news", status="scored"}
        values: 0+100x150
      - series: deadpan_xphemisms_total{source="reddit", community="news", topic="death", kind="dysphemism"}
        values: 0+2x150
      - series: deadpan_xphemisms_total{source="reddit", community="news", topic="death", kind="euphemism"}
        values: 0+1x120 125+5x29
    alert_rule_test:
      - alertname: DeadpanDysphemismSpike
        eval_time: 150m
        exp_alerts: []

  - name: low scores fall from 80% to 30%
    interval: 1m
    input_series:
      - series: deadpan_sarcasm_score_count{source="reddit"}
        values: 0+100x340
      - series: deadpan_sarcasm_score_bucket{source="reddit", le="0.5"}
        values: 0+80x220 17630+30x119
    alert_rule_test:
      - alertname: DeadpanScoreDrift
        eval_time: 340m
        exp_alerts:
          - exp_labels: {severity: warning, source: reddit}
            exp_annotations:
              summary: Scores on reddit are unlike the past week's.
              action: Check for a change of feed or model, then label a sample and calibrate.

  - name: low scores fall from 80% to 75%
    interval: 1m
    input_series:
      - series: deadpan_sarcasm_score_count{source="reddit"}
        values: 0+100x340
      - series: deadpan_sarcasm_score_bucket{source="reddit", le="0.5"}
        values: 0+80x220 17675+75x119
    alert_rule_test:
      - alertname: DeadpanScoreDrift
        eval_time: 340m
        exp_alerts: []

  - name: a worker stops
    interval: 1m
    input_series:
      - series: deadpan_last_progress_timestamp_seconds{role="worker", instance="a"}
        values: 0+60x5 300x10
    alert_rule_test:
      - alertname: DeadpanWorkerStalled
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, role: worker, instance: a}
            exp_annotations:
              summary: The worker at a has stopped making progress.
              action: Read its /healthz and its log. Check the broker and the disk, then restart it.

  - name: a worker keeps going while the updater is in a long cycle
    interval: 1m
    input_series:
      - series: deadpan_last_progress_timestamp_seconds{role="worker", instance="a"}
        values: 0+60x15
      - series: deadpan_last_progress_timestamp_seconds{role="updater", instance="a"}
        values: 0x15
    alert_rule_test:
      - alertname: DeadpanWorkerStalled
        eval_time: 12m
        exp_alerts: []

  - name: a process dies
    interval: 1m
    input_series:
      - series: up{job="deadpan", instance="a"}
        values: 1 1 0x5
    alert_rule_test:
      - alertname: DeadpanDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: deadpan, instance: a}
            exp_annotations:
              summary: a cannot be scraped.
              action: Check that it is running, and that Prometheus has its token.

  - name: a process restarts
    interval: 1m
    input_series:
      - series: up{job="deadpan", instance="a"}
        values: 1 1 1 1 0 0 1
    alert_rule_test:
      - alertname: DeadpanDown
        eval_time: 5m
        exp_alerts: []

  - name: lag grows
    interval: 1m
    input_series:
      - series: deadpan_lag_seconds{stage="score"}
        values: 0+20x30
      - series: deadpan_lag_messages{stage="score"}
        values: 0+50x30
    alert_rule_test:
      - alertname: DeadpanLagGrowing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, stage: score}
            exp_annotations:
              summary: The score stage is falling behind.
              action: Add workers, up to one a partition, or use the fast model.

  - name: a backlog drains
    interval: 1m
    input_series:
      - series: deadpan_lag_seconds{stage="score"}
        values: 3000-20x30
    alert_rule_test:
      - alertname: DeadpanLagGrowing
        eval_time: 30m
        exp_alerts: []

  - name: a backlog that came all at once ages as it drains
    interval: 1m
    input_series:
      - series: deadpan_lag_seconds{stage="score"}
        values: 0+60x30
      - series: deadpan_lag_messages{stage="score"}
        values: 9000-100x30
      - series: deadpan_lag_seconds{stage="intake"}
        values: 0+60x30
      - series: deadpan_lag_bytes{stage="intake"}
        values: 9000000-100000x30
    alert_rule_test:
      - alertname: DeadpanLagGrowing
        eval_time: 30m
        exp_alerts: []

  - name: a fifth of the feed is rejected
    interval: 1m
    input_series:
      - series: deadpan_posts_total{source="reddit", community="news", status="scored"}
        values: 0+100x30
      - series: deadpan_rejects_total
        values: 0+25x30
    alert_rule_test:
      - alertname: DeadpanRejects
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: More than one record is rejected for every twenty posts.
              action: Read the reasons in the log or the rejects topic, and fix the producer.

  - name: all of the feed is rejected
    interval: 1m
    input_series:
      - series: deadpan_rejects_total
        values: 0+25x30
    alert_rule_test:
      - alertname: DeadpanRejects
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: More than one record is rejected for every twenty posts.
              action: Read the reasons in the log or the rejects topic, and fix the producer.

  - name: the odd record is rejected
    interval: 1m
    input_series:
      - series: deadpan_posts_total{source="reddit", community="news", status="scored"}
        values: 0+100x30
      - series: deadpan_rejects_total
        values: 0+1x30
    alert_rule_test:
      - alertname: DeadpanRejects
        eval_time: 30m
        exp_alerts: []

  - name: input is lost while running, and found lost at a start
    interval: 1m
    input_series:
      - series: deadpan_gaps_total{instance="a", kind="truncated"}
        values: 0x99 1x100
      - series: process_start_time_seconds{instance="a"}
        values: 0x200
      - series: deadpan_gaps_total{instance="b", kind="rotated"}
        values: _x100 1x100
      - series: process_start_time_seconds{instance="b"}
        values: _x100 6000x100
    alert_rule_test:
      - alertname: DeadpanInputLost
        eval_time: 90m
        exp_alerts: []
      - alertname: DeadpanInputLost
        eval_time: 102m
        exp_alerts:
          - exp_labels: {severity: warning, kind: truncated}
            exp_annotations:
              summary: "Posts were lost, or may have been: truncated."
              action: The log and the page's charts say which input and when. Replay a copy if any.
          - exp_labels: {severity: warning, kind: rotated}
            exp_annotations:
              summary: "Posts were lost, or may have been: rotated."
              action: The log and the page's charts say which input and when. Replay a copy if any.
      - alertname: DeadpanInputLost
        eval_time: 170m
        exp_alerts: []

  - name: a slow start, and later an input that cannot be read
    interval: 1m
    input_series:
      - series: deadpan_healthy{instance="a"}
        values: 0x2 1x16 0x20
    alert_rule_test:
      - alertname: DeadpanUnhealthy
        eval_time: 6m
        exp_alerts: []
      - alertname: DeadpanUnhealthy
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: a fails its health check.
              action: Its /healthz names the cause, such as an input that cannot be read.

  - name: cycles stop
    interval: 1m
    input_series:
      - series: deadpan_discovery_last_success_timestamp_seconds{role="recorder"}
        values: 0x80
      - series: deadpan_discovery_interval_seconds{role="recorder"}
        values: 600x80
    alert_rule_test:
      - alertname: DeadpanUpdaterStale
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, role: recorder}
            exp_annotations:
              summary: No discovery cycle has succeeded for three intervals.
              action: Check that the updater runs on the recorder's data folder, and read its log.

  - name: one cycle is missed
    interval: 1m
    input_series:
      - series: deadpan_discovery_last_success_timestamp_seconds{role="recorder"}
        values: 0x19 1200x19 2400x19 3600x20
      - series: deadpan_discovery_interval_seconds{role="recorder"}
        values: 600x80
    alert_rule_test:
      - alertname: DeadpanUpdaterStale
        eval_time: 79m
        exp_alerts: []

  - name: the reader fails briefly, and then for good
    interval: 1m
    input_series:
      - series: deadpan_reader_failing
        values: 1x9 0x9 1x20
    alert_rule_test:
      - alertname: DeadpanReaderFailing
        eval_time: 30m
        exp_alerts: []
      - alertname: DeadpanReaderFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The second reader gives no grades.
              action: Read the cause in the recorder's log. The posts wait for it meanwhile.

  - name: a notification is late, and then the address stays down
    interval: 1m
    input_series:
      - series: deadpan_notifications_waiting{address="slack"}
        values: 1x9 0x9 2x20
    alert_rule_test:
      - alertname: DeadpanNotificationsFailing
        eval_time: 30m
        exp_alerts: []
      - alertname: DeadpanNotificationsFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, address: slack}
            exp_annotations:
              summary: Notifications to slack are not being delivered.
              action: Read the cause in the recorder's log, and test the address with deadpan notify.
