groups:
  - name: streamgauge-models
    rules:
      - alert: StreamgaugeDrift
        # The second half catches an incident that opened and closed between two scrapes.
        expr: |
          max by (stream, model, detector) (streamgauge_incident_open) == 1
          or
          max by (stream, model, detector) (streamgauge_alerts_total)
            > max by (stream, model, detector) (max_over_time(streamgauge_alerts_total[10m] offset 2m))
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} has got worse on {{ $labels.stream }}"
          description: "Run 'streamgauge tail alerts' to see what changed."

      - alert: StreamgaugeDataAlert
        # Not increase(), because a series first appears with the value 1.
        expr: |
          max by (stream, detector) (streamgauge_data_alerts_total) > (
            max by (stream, detector) (max_over_time(streamgauge_data_alerts_total[30m] offset 10m))
            or max by (stream, detector) (streamgauge_data_alerts_total) * 0
          )
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.detector }} check has raised an alert about the data of {{ $labels.stream }}"
          description: "Run 'streamgauge tail alerts' to see the cause."

      - alert: StreamgaugeLowAUC
        # The interval's upper end, so that a window with few positives cannot trigger it.
        expr: max by (stream, model) (streamgauge_auc_high) < 0.7 unless on (stream) streamgauge_stream_ended == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The AUC of {{ $labels.model }} on {{ $labels.stream }} is below 0.7"

      - alert: StreamgaugeStaleData
        # Exempts a stream in its first wait: events arrive, most are still pending, and no wait has ended.
        expr: |
          min by (stream) (streamgauge_data_age_seconds) > 600
          unless on (stream) streamgauge_stream_ended == 1
          unless on (stream) (
            streamgauge_pending_events > streamgauge_accepted_events_total / 2
            and changes(streamgauge_accepted_events_total[10m]) > 0
            unless on (stream) streamgauge_joined_events_total{outcome=~"expired|assumed|evicted"} > 0
          )
        labels: {severity: warning}
        annotations:
          summary: "No event of {{ $labels.stream }} has been evaluated for 10 minutes, so its metrics are old"

  - name: streamgauge-pipeline
    rules:
      - alert: StreamgaugeLag
        # In seconds, since one record may hold one event or thousands. A blocked worker cannot update its lag,
        # but misses its 5-minute snapshot.
        expr: |
          sum by (service) (rate(streamgauge_latency_seconds_sum[2m]))
            / sum by (service) (rate(streamgauge_latency_seconds_count[2m])) > 60
          or
          sum by (service) (streamgauge_lag_records) > 100
            and sum by (service) (rate(streamgauge_records_in_total[2m])) == 0
          or
          max by (service) (streamgauge_snapshot_age_seconds) > 360
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.service }} service is over a minute behind, or is stuck"

      - alert: StreamgaugeDeadLetters
        # Not increase(), which would miss a stream whose very first records are refused.
        expr: |
          sum(streamgauge_dead_letters_total) > (sum(streamgauge_dead_letters_total offset 10m) or vector(0))
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "Records are being refused"
          description: "Run 'streamgauge tail dead-letters' to see why."

      - alert: StreamgaugeInputStalled
        # An average, because the gauge drops to 0 during each retry of a read.
        expr: max by (stream) (avg_over_time(streamgauge_outside_stalled[5m])) > 0.5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The monitor cannot ingest {{ $labels.stream }}; its log has the cause"

      - alert: StreamgaugeInputLost
        expr: |
          max by (stream, topic) (streamgauge_outside_deleted_offsets_total) > (
            max by (stream, topic) (max_over_time(streamgauge_outside_deleted_offsets_total[30m] offset 10m))
            or max by (stream, topic) (streamgauge_outside_deleted_offsets_total) * 0
          )
        labels: {severity: critical}
        annotations:
          summary: "Retention deleted records of {{ $labels.topic }} before the monitor read them"

      - alert: StreamgaugeServiceDown
        # A stopped container leaves service discovery, so it has no `up` series to be 0.
        expr: |
          group by (service) (max_over_time(streamgauge_records_in_total{service!="generator"}[1d]))
            unless group by (service) (streamgauge_records_in_total)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No worker of the {{ $labels.service }} service is running"

      - alert: StreamgaugeWorkerDown
        expr: up{job="streamgauge"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The worker at {{ $labels.instance }} does not answer"
