# What `docker compose up` runs. The keys are in docs/configuration.md.
models: [auto, oob, vfdt]
partitions: 6

# Bytes per partition. These topics grow far more slowly than events and predictions, which get the broker's limit.
topic_config:
  metrics: {retention.bytes: 100663296}  # 96 MiB
  alerts: {retention.bytes: 8388608, segment.bytes: 2097152}
  dead-letters: {retention.bytes: 8388608, segment.bytes: 2097152}

# Endless streams; at these rates each drifts about once a minute.
sources:
  - name: moving-clusters
    source: difficulty:minority=0.05,every=30000
    rate: 500
  - name: loans
    source: agrawal:minority=0.1,every=30000
    rate: 500
  - name: late-labels
    source: sine:minority=0.1,every=30000
    rate: 500

streams:
  loans:
    by: elevel
    amount: loan
  late-labels:
    label_delay: 1000
