# Watches a model that you already serve. docs/monitor.md explains each line.
folder: monitor-state
models: ["external:column=score,threshold=0.5"]
positive: fraud
wait: 2d

outside:
  kafka: localhost:9092
  stream: payments
  scores:
    topic: payment-scores
    id: payment.id
    time: scored_at
    columns: {score: risk}
  labels:
    topic: payment-outcomes
    id: payment_id
    time: decided_at
    label: outcome
