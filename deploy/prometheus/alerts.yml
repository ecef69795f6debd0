# docs/monitoring.md says what to do about each.
groups:
  - name: deadpan-talk
    rules:
      # Half as many again as expected, and four standard deviations over, so that neither a busy
      # hour nor a small community's luck sets it off.
      - alert: DeadpanSarcasmSpike
        expr: |
          source_community:deadpan_sarcasm_flagged:increase15m >= 20
          > 1.5 * source_community:deadpan_sarcasm_flagged:expected15m
          > source_community:deadpan_sarcasm_flagged:expected15m
            + 4 * sqrt(source_community:deadpan_sarcasm_flagged:expected15m)
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "Sarcasm is up on {{ $labels.source }} ({{ $labels.community }})."
          action: Click the spike on the dashboard, and read the posts.

      - alert: DeadpanDysphemismSpike
        expr: |
          topic:deadpan_dysphemisms:increase15m >= 20
          > 2 * topic:deadpan_dysphemisms:expected15m
          > topic:deadpan_dysphemisms:expected15m + 4 * sqrt(topic:deadpan_dysphemisms:expected15m)
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "Harsh talk of {{ $labels.topic }} is up."
          action: Read the posts. If one phrase is being tagged wrongly, mute it.

      - alert: DeadpanTrackVolumeSpike
        expr: |
          track:deadpan_posts:increase15m >= 20
          > 2.5 * track:deadpan_posts:expected15m
          > track:deadpan_posts:expected15m + 4 * sqrt(track:deadpan_posts:expected15m)
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "The track {{ $labels.track }} has many more posts than usual."
          action: Click the spike on the dashboard of tracks, and read the posts.

      - alert: DeadpanTrackShareSpike
        expr: |
          track_signal:deadpan_posts:increase15m >= 10
          > 1.5 * track_signal:deadpan_posts:expected15m
          > track_signal:deadpan_posts:expected15m + 4 * sqrt(track_signal:deadpan_posts:expected15m)
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "In the track {{ $labels.track }}, {{ $labels.signal }} is up."
          action: Click the spike on the dashboard of tracks, and read the posts.

      - alert: DeadpanScoreDrift
        expr: source:deadpan_sarcasm_score:distance1h > 0.15
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Scores on {{ $labels.source }} are unlike the past week's."
          action: Check for a change of feed or model, then label a sample and calibrate.

  - name: deadpan-service
    rules:
      # Progress is also noted when there is nothing to do, so a quiet feed is no stall.
      - alert: DeadpanWorkerStalled
        expr: time() - deadpan_last_progress_timestamp_seconds{role=~"worker|recorder"} > 120
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.role }} at {{ $labels.instance }} has stopped making progress."
          action: Read its /healthz and its log. Check the broker and the disk, then restart it.

      # A process that is dead reports no stall.
      - alert: DeadpanDown
        expr: up{job="deadpan"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          action: Check that it is running, and that Prometheus has its token.

      # Input that came all at once ages until it is read, though less and less of it is left.
      - alert: DeadpanLagGrowing
        expr: |
          max by (stage) (deadpan_lag_seconds) > 120
          and deriv(max by (stage) (deadpan_lag_seconds)[15m:1m]) > 0
          unless deriv(sum by (stage) (deadpan_lag_messages or deadpan_lag_bytes)[15m:1m]) < 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.stage }} stage is falling behind."
          action: Add workers, up to one a partition, or use the fast model.

      # A gap is often found at the start, before the first scrape has seen its counter at zero.
      - alert: DeadpanInputLost
        expr: |
          sum by (kind) (increase(deadpan_gaps_total[1h])) > 0
          or sum by (kind) (
            deadpan_gaps_total > 0
            and on (instance) time() - process_start_time_seconds < 3600
          )
        labels: {severity: warning}
        annotations:
          summary: "Posts were lost, or may have been: {{ $labels.kind }}."
          action: The log and the page's charts say which input and when. Replay a copy if any.

      - alert: DeadpanUnhealthy
        expr: deadpan_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} fails its health check."
          action: Its /healthz names the cause, such as an input that cannot be read.

      - alert: DeadpanRejects
        expr: |
          sum(increase(deadpan_rejects_total[15m])) >= 10
          > 0.05 * (
            (sum(increase(deadpan_posts_total[15m])) or vector(0))
            + (sum(increase(deadpan_untracked_posts_total[15m])) or vector(0))
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than one record is rejected for every twenty posts.
          action: Read the reasons in the log or the rejects topic, and fix the producer.

      # The extra half hour lets a cycle finish when the interval is short.
      - alert: DeadpanUpdaterStale
        expr: |
          time() - deadpan_discovery_last_success_timestamp_seconds
          > 3 * deadpan_discovery_interval_seconds + 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No discovery cycle has succeeded for three intervals.
          action: Check that the updater runs on the recorder's data folder, and read its log.

      - alert: DeadpanReaderFailing
        expr: deadpan_reader_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The second reader gives no grades.
          action: Read the cause in the recorder's log. The posts wait for it meanwhile.

      # A message is tried again for a day, and counts as waiting until an address takes it.
      - alert: DeadpanNotificationsFailing
        expr: deadpan_notifications_waiting > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Notifications to {{ $labels.address }} are not being delivered."
          action: Read the cause in the recorder's log, and test the address with deadpan notify.
