global:
  scrape_interval: 5s
  scrape_timeout: 4s
  evaluation_interval: 5s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: streamgauge
    # One network alias resolves to every running worker. With a name per service, the lookup of an absent
    # service fails, and Prometheus then logs an error and keeps that service's last targets.
    dns_sd_configs:
      - names: [workers]
        type: A
        port: 9470
        refresh_interval: 5s
