global:
  scrape_interval: 5s
  scrape_timeout: 4s
  evaluation_interval: 5s

rule_files: [rules.yml]

scrape_configs:
  - job_name: streamgauge
    # A headless Service has one address for each pod, so Prometheus needs no rights in the cluster.
    dns_sd_configs:
      - names: [streamgauge-generator, streamgauge-classifier, streamgauge-metrics]
        type: A
        port: 9470
        refresh_interval: 5s
