route:
  receiver: team
  group_by: [alertname, stream]
  group_wait: 10s

receivers:
  # As it stands, alerts only show on Alertmanager's page. Add slack_configs, email_configs or the like.
  - name: team

inhibit_rules:
  - source_matchers: [alertname="StreamgaugeServiceDown"]
    target_matchers: [alertname=~"StreamgaugeStaleData|StreamgaugeLag"]
