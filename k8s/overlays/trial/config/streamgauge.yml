# The keys are in docs/configuration.md.
kafka: kafka:9092
partitions: 6
models: [auto, vfdt]

# Endless streams; at these rates each drifts about once a minute.
sources:
  - name: moving-clusters
    source: difficulty:minority=0.05,every=30000
    rate: 500
  - name: loans
    source: agrawal:minority=0.1,every=30000
    rate: 500

streams:
  loans:
    by: elevel
    label_delay: 1000
