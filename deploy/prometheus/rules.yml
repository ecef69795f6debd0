# Every ratio is of scored posts, summed over the workers.
groups:
  - name: deadpan-rates
    rules:
      - record: source_community:deadpan_scored_posts:rate5m
        expr: sum by (source, community) (rate(deadpan_posts_total{status="scored"}[5m]))

      - record: source_community:deadpan_sarcasm_flagged:ratio_rate5m
        expr: |
          sum by (source, community) (rate(deadpan_sarcasm_flagged_total[5m]))
          / (source_community:deadpan_scored_posts:rate5m > 0)

      # The share that is sarcastic, corrected for misses and false alarms.
      - record: source_community:deadpan_sarcasm_estimated:ratio_rate5m
        expr: |
          clamp(
            sum by (source, community) (rate(deadpan_sarcasm_above_threshold_total[5m]))
            / (source_community:deadpan_scored_posts:rate5m > 0)
            * on (source) group_left () avg by (source) (deadpan_sarcasm_estimate_slope)
            + on (source) group_left () avg by (source) (deadpan_sarcasm_estimate_intercept),
            0, 1
          )

      - record: source_community:deadpan_dimorphic_posts:ratio_rate5m
        expr: |
          sum by (source, community) (rate(deadpan_dimorphic_posts_total[5m]))
          / (source_community:deadpan_scored_posts:rate5m > 0)

      - record: source_community:deadpan_context_incomplete:ratio_rate5m
        expr: |
          sum by (source, community) (rate(deadpan_context_incomplete_total[5m]))
          / (source_community:deadpan_scored_posts:rate5m > 0)

      - record: topic_kind:deadpan_xphemisms:ratio_rate5m
        expr: |
          sum by (topic, kind) (rate(deadpan_xphemisms_total[5m]))
          / on () group_left () (sum(source_community:deadpan_scored_posts:rate5m) > 0)

  # What the spike alerts compare: the last 15 minutes, and what the day before would predict.
  # The baseline stops an hour short, so that a spike does not raise its own bar. It needs 1,000
  # posts, and adds one to its count, so that something never seen before is not infinitely rare.
  - name: deadpan-spikes
    rules:
      - record: source_community:deadpan_sarcasm_flagged:increase15m
        expr: sum by (source, community) (increase(deadpan_sarcasm_flagged_total[15m]))

      - record: source_community:deadpan_sarcasm_flagged:expected15m
        expr: |
          (sum by (source, community) (increase(deadpan_sarcasm_flagged_total[1d] offset 1h)) + 1)
          / (sum by (source, community) (increase(deadpan_posts_total{status="scored"}[1d] offset 1h)) >= 1000)
          * sum by (source, community) (increase(deadpan_posts_total{status="scored"}[15m]))

      - record: topic:deadpan_dysphemisms:increase15m
        expr: sum by (topic) (increase(deadpan_xphemisms_total{kind="dysphemism"}[15m]))

      - record: topic:deadpan_dysphemisms:expected15m
        expr: |
          (
            (
              sum by (topic) (increase(deadpan_xphemisms_total{kind="dysphemism"}[1d] offset 1h))
              or 0 * topic:deadpan_dysphemisms:increase15m
            ) + 1
          )
          * on () group_left () (
            sum(increase(deadpan_posts_total{status="scored"}[15m]))
            / (sum(increase(deadpan_posts_total{status="scored"}[1d] offset 1h)) >= 1000)
          )

  # The same for each track. A track is smaller than a source, so its baseline needs only 200 posts.
  - name: deadpan-track-spikes
    rules:
      - record: track:deadpan_posts:increase15m
        expr: sum by (track) (increase(deadpan_track_posts_total[15m]))

      - record: track:deadpan_posts:increase1d_offset1h
        expr: sum by (track) (increase(deadpan_track_posts_total[1d] offset 1h)) >= 200

      # Of the last six hours rather than the day, since volume follows the time of day.
      - record: track:deadpan_posts:expected15m
        expr: |
          avg_over_time(track:deadpan_posts:increase15m[6h] offset 1h)
          and track:deadpan_posts:increase1d_offset1h

      - record: track_signal:deadpan_posts:increase15m
        expr: sum by (track) (increase(deadpan_track_flagged_total[15m]))
        labels: {signal: sarcasm}
      - record: track_signal:deadpan_posts:increase15m
        expr: sum by (track) (increase(deadpan_track_posts_total{sentiment="negative"}[15m]))
        labels: {signal: negativity}
      - record: track_signal:deadpan_posts:increase15m
        expr: sum by (track) (increase(deadpan_track_xphemisms_total{kind="dysphemism"}[15m]))
        labels: {signal: dysphemism}

      - record: track_signal:deadpan_posts:expected15m
        expr: |
          (sum by (track) (increase(deadpan_track_flagged_total[1d] offset 1h)) + 1)
          / track:deadpan_posts:increase1d_offset1h * track:deadpan_posts:increase15m
        labels: {signal: sarcasm}
      - record: track_signal:deadpan_posts:expected15m
        expr: |
          (sum by (track) (increase(deadpan_track_posts_total{sentiment="negative"}[1d] offset 1h)) + 1)
          / track:deadpan_posts:increase1d_offset1h * track:deadpan_posts:increase15m
        labels: {signal: negativity}
      - record: track_signal:deadpan_posts:expected15m
        expr: |
          (sum by (track) (increase(deadpan_track_xphemisms_total{kind="dysphemism"}[1d] offset 1h)) + 1)
          / track:deadpan_posts:increase1d_offset1h * track:deadpan_posts:increase15m
        labels: {signal: dysphemism}

  - name: deadpan-drift
    # It reads a week of samples.
    interval: 2m
    rules:
      # The Kolmogorov-Smirnov distance between the last hour's scores and the week's before it.
      - record: source:deadpan_sarcasm_score:distance1h
        expr: |
          max by (source) (abs(
            sum by (source, le) (increase(deadpan_sarcasm_score_bucket[1h]))
            / on (source) group_left ()
              (sum by (source) (increase(deadpan_sarcasm_score_count[1h])) >= 1000)
            -
            sum by (source, le) (increase(deadpan_sarcasm_score_bucket[7d] offset 1h))
            / on (source) group_left ()
              (sum by (source) (increase(deadpan_sarcasm_score_count[7d] offset 1h)) >= 1000)
          ))
