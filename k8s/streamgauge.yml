# The keys are in docs/configuration.md. Passwords go in the Secret streamgauge-secrets.
kafka: kafka:9092
partitions: 12
replication: 3
models: [auto, vfdt]

sources:
  - name: moving-clusters
    source: difficulty:minority=0.05,every=30000
    rate: 500
