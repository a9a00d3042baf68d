# Not a ServiceMonitor: that sets the label `service`, and ours, which the rules group by, would be renamed.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: streamgauge
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: streamgauge}
  # The rules look for job="streamgauge".
  jobLabel: app.kubernetes.io/name
  podMetricsEndpoints:
    - {port: http, path: /metrics, interval: 15s}
