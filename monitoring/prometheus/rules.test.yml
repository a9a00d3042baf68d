rule_files: [rules.yml]
evaluation_interval: 30s

tests:
  - name: a drift alerts once, also if it is brief, and a moved partition does not
    interval: 1m
    input_series:
      - {series: 'streamgauge_incident_open{stream="s", model="m", detector="d"}', values: 0x40}
      - {series: 'streamgauge_alerts_total{stream="s", model="m", detector="d", instance="a"}', values: 3x9 stale}
      - {series: 'streamgauge_alerts_total{stream="s", model="m", detector="d", instance="b"}', values: _x11 3x9 4x19}
    alert_rule_test:
      - {eval_time: 13m, alertname: StreamgaugeDrift, exp_alerts: []}
      - eval_time: 22m
        alertname: StreamgaugeDrift
        exp_alerts:
          - exp_labels: {severity: warning, stream: s, model: m, detector: d}
            exp_annotations:
              summary: m has got worse on s
              description: "Run 'streamgauge tail alerts' to see what changed."
      - {eval_time: 30m, alertname: StreamgaugeDrift, exp_alerts: []}

  - name: a low AUC and stale data alert, unless the stream has ended
    interval: 1m
    input_series:
      - {series: 'streamgauge_auc_high{stream="live", model="m"}', values: 0.9x4 0.6x20}
      - {series: 'streamgauge_auc_high{stream="over", model="m"}', values: 0.6x25}
      - {series: 'streamgauge_data_age_seconds{stream="live"}', values: 0+60x25}
      - {series: 'streamgauge_data_age_seconds{stream="over"}', values: 0+60x25}
      - {series: 'streamgauge_stream_ended{stream="live"}', values: 0x25}
      - {series: 'streamgauge_stream_ended{stream="over"}', values: 1x25}
    alert_rule_test:
      - {eval_time: 8m, alertname: StreamgaugeLowAUC, exp_alerts: []}
      - {eval_time: 8m, alertname: StreamgaugeStaleData, exp_alerts: []}
      - eval_time: 12m
        alertname: StreamgaugeLowAUC
        exp_alerts:
          - exp_labels: {severity: warning, stream: live, model: m}
            exp_annotations: {summary: The AUC of m on live is below 0.7}
      - eval_time: 12m
        alertname: StreamgaugeStaleData
        exp_alerts:
          - exp_labels: {severity: warning, stream: live}
            exp_annotations: {summary: "No event of live has been evaluated for 10 minutes, so its metrics are old"}

  - name: lag alerts for slow, stuck and blocked services, and not for a busy one
    interval: 30s
    input_series:
      - {series: 'streamgauge_latency_seconds_sum{service="slow"}', values: 0+900x30}
      - {series: 'streamgauge_latency_seconds_count{service="slow"}', values: 0+10x30}
      - {series: 'streamgauge_latency_seconds_sum{service="busy"}', values: 0+10x30}
      - {series: 'streamgauge_latency_seconds_count{service="busy"}', values: 0+10x30}
      - {series: 'streamgauge_lag_records{service="busy"}', values: 5000x30}
      - {series: 'streamgauge_records_in_total{service="busy"}', values: 0+10x30}
      - {series: 'streamgauge_snapshot_age_seconds{service="busy"}', values: 0+30x9 0+30x9 0+30x9}
      - {series: 'streamgauge_snapshot_age_seconds{service="blocked"}', values: 200+30x30}
      - {series: 'streamgauge_lag_records{service="stuck"}', values: 5000x30}
      - {series: 'streamgauge_records_in_total{service="stuck"}', values: 7x30}
    alert_rule_test:
      - eval_time: 10m
        alertname: StreamgaugeLag
        exp_alerts:
          - exp_labels: {severity: warning, service: blocked}
            exp_annotations: {summary: "The blocked service is over a minute behind, or is stuck"}
          - exp_labels: {severity: warning, service: slow}
            exp_annotations: {summary: "The slow service is over a minute behind, or is stuck"}
          - exp_labels: {severity: warning, service: stuck}
            exp_annotations: {summary: "The stuck service is over a minute behind, or is stuck"}

  - name: dead letters alert from a stream's first one, and then clear
    interval: 1m
    input_series:
      - {series: 'streamgauge_dead_letters_total{stream="s"}', values: _x5 2x30}
    alert_rule_test:
      - eval_time: 7m
        alertname: StreamgaugeDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Records are being refused
              description: "Run 'streamgauge tail dead-letters' to see why."
      - {eval_time: 20m, alertname: StreamgaugeDeadLetters, exp_alerts: []}

  - name: a service is down when its last worker goes, but a generator may finish
    interval: 1m
    input_series:
      - {series: 'streamgauge_records_in_total{service="classifier", instance="a"}', values: 1x3 stale}
      - {series: 'streamgauge_records_in_total{service="classifier", instance="b"}', values: 1x9 stale}
      - {series: 'streamgauge_records_in_total{service="generator", instance="c"}', values: 0x3 stale}
      - {series: 'up{job="streamgauge", instance="b"}', values: 1x9 0x9}
    alert_rule_test:
      - {eval_time: 8m, alertname: StreamgaugeServiceDown, exp_alerts: []}
      - eval_time: 13m
        alertname: StreamgaugeServiceDown
        exp_alerts:
          - exp_labels: {severity: critical, service: classifier}
            exp_annotations: {summary: No worker of the classifier service is running}
      - eval_time: 13m
        alertname: StreamgaugeWorkerDown
        exp_alerts:
          - exp_labels: {severity: critical, job: streamgauge, instance: b}
            exp_annotations: {summary: The worker at b does not answer}

  - name: stale data does not alert in a healthy first wait
    interval: 1m
    input_series:
      - {series: 'streamgauge_data_age_seconds{stream="first-wait"}', values: 0+60x25}
      - {series: 'streamgauge_accepted_events_total{stream="first-wait"}', values: 0+60x25}
      - {series: 'streamgauge_pending_events{stream="first-wait"}', values: 0+60x25}
      - {series: 'streamgauge_joined_events_total{stream="first-wait", outcome="expired"}', values: 0x25}
      - {series: 'streamgauge_data_age_seconds{stream="no-input"}', values: 0+60x25}
      - {series: 'streamgauge_accepted_events_total{stream="no-input"}', values: 60x25}
      - {series: 'streamgauge_pending_events{stream="no-input"}', values: 60x25}
      - {series: 'streamgauge_joined_events_total{stream="no-input", outcome="expired"}', values: 0x25}
      - {series: 'streamgauge_data_age_seconds{stream="no-labels"}', values: 0+60x25}
      - {series: 'streamgauge_accepted_events_total{stream="no-labels"}', values: 0+60x25}
      - {series: 'streamgauge_pending_events{stream="no-labels"}', values: 0+60x19 1140x5}
      - {series: 'streamgauge_joined_events_total{stream="no-labels", outcome="expired"}', values: 0x19 60+60x5}
      - {series: 'streamgauge_data_age_seconds{stream="labels-stopped"}', values: 0+60x25}
      - {series: 'streamgauge_accepted_events_total{stream="labels-stopped"}', values: 9000+60x25}
      - {series: 'streamgauge_pending_events{stream="labels-stopped"}', values: 0+60x25}
      - {series: 'streamgauge_joined_events_total{stream="labels-stopped", outcome="expired"}', values: 0x25}
    alert_rule_test:
      - eval_time: 22m
        alertname: StreamgaugeStaleData
        exp_alerts:
          - exp_labels: {severity: warning, stream: no-input}
            exp_annotations: {summary: "No event of no-input has been evaluated for 10 minutes, so its metrics are old"}
          - exp_labels: {severity: warning, stream: no-labels}
            exp_annotations: {summary: "No event of no-labels has been evaluated for 10 minutes, so its metrics are old"}
          - exp_labels: {severity: warning, stream: labels-stopped}
            exp_annotations: {summary: "No event of labels-stopped has been evaluated for 10 minutes, so its metrics are old"}

  - name: a data alert fires on a new series and on an increase, and not on a moved partition
    interval: 1m
    input_series:
      - {series: 'streamgauge_data_alerts_total{stream="s", detector="d", instance="a"}', values: _x5 1x24 stale}
      - {series: 'streamgauge_data_alerts_total{stream="s", detector="d", instance="b"}', values: _x32 1x9 2x20}
    alert_rule_test:
      - eval_time: 6m
        alertname: StreamgaugeDataAlert
        exp_alerts: &data_alert
          - exp_labels: {severity: warning, stream: s, detector: d}
            exp_annotations:
              summary: The d check has raised an alert about the data of s
              description: "Run 'streamgauge tail alerts' to see the cause."
      - {eval_time: 20m, alertname: StreamgaugeDataAlert, exp_alerts: []}
      - {eval_time: 34m, alertname: StreamgaugeDataAlert, exp_alerts: []}
      - {eval_time: 44m, alertname: StreamgaugeDataAlert, exp_alerts: *data_alert}

  - name: a stalled stream alerts, and a brief failure does not
    interval: 1m
    input_series:
      - {series: 'streamgauge_outside_stalled{stream="s"}', values: 0x4 1 0x4 1x10}
    alert_rule_test:
      - {eval_time: 7m, alertname: StreamgaugeInputStalled, exp_alerts: []}
      - eval_time: 15m
        alertname: StreamgaugeInputStalled
        exp_alerts:
          - exp_labels: {severity: critical, stream: s}
            exp_annotations: {summary: The monitor cannot ingest s; its log has the cause}

  - name: deleted input alerts once
    interval: 1m
    input_series:
      - {series: 'streamgauge_outside_deleted_offsets_total{stream="s", topic="t"}', values: 0x14 70x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: StreamgaugeInputLost, exp_alerts: []}
      - eval_time: 16m
        alertname: StreamgaugeInputLost
        exp_alerts:
          - exp_labels: {severity: critical, stream: s, topic: t}
            exp_annotations: {summary: Retention deleted records of t before the monitor read them}
      - {eval_time: 30m, alertname: StreamgaugeInputLost, exp_alerts: []}
