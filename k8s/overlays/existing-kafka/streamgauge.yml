# The keys are in docs/configuration.md. The user and password come from a Secret.
kafka: broker-1.example.com:9093,broker-2.example.com:9093
client:
  security.protocol: SASL_SSL
  sasl.mechanism: SCRAM-SHA-512
  ssl.ca.location: /etc/kafka-ca/ca.crt
partitions: 12
replication: 3
models: [auto, vfdt]

sources:
  - name: moving-clusters
    source: difficulty:minority=0.05,every=30000
    rate: 500
