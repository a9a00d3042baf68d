# Lag is taken in seconds, not offsets: a record may hold one event or thousands, and transaction markers take offsets.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: streamgauge-classifier
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: streamgauge-classifier}
  minReplicaCount: 1
  maxReplicaCount: 12
  advanced:
    horizontalPodAutoscalerConfig:
      # Slowly, since a new pod must first compile its kernels, and recovering a moved partition itself adds lag.
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 180
          policies: [{type: Percent, value: 100, periodSeconds: 300}]
        scaleDown:
          stabilizationWindowSeconds: 1800
          policies: [{type: Pods, value: 1, periodSeconds: 900}]
  triggers:
    - type: prometheus
      # With a threshold of 1, the query's value is the number of replicas.
      metricType: AverageValue
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090
        threshold: "1"
        # No series is an error, which keeps the replicas as they are.
        ignoreNullValues: "false"
        # The workers that own a partition, and one more for each that is 30 s behind and has one to give up,
        # so never more than there are partitions. The factor is 0 once all are within 5 s, unless no worker
        # has a latency, or one is stalled: it has lag and commits nothing, or has missed its 5-minute snapshot.
        query: |
          (
            count(streamgauge_partitions{service="classifier"} > 0)
            + (
              count(
                rate(streamgauge_latency_seconds_sum{service="classifier"}[2m])
                  / rate(streamgauge_latency_seconds_count{service="classifier"}[2m]) > 30
                and streamgauge_partitions{service="classifier"} > 1
              )
              or vector(0)
            )
          )
          * (
            (
              max(
                rate(streamgauge_latency_seconds_sum{service="classifier"}[2m])
                  / (rate(streamgauge_latency_seconds_count{service="classifier"}[2m]) > 0)
              ) > bool 5
              unless on () (
                rate(streamgauge_latency_seconds_count{service="classifier"}[2m]) == 0
                  and on (instance) streamgauge_lag_records{service="classifier"} > 0
                or streamgauge_snapshot_age_seconds{service="classifier"} > 360
              )
            )
            or vector(1)
          )
