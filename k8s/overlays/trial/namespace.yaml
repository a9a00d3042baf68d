apiVersion: v1
kind: Namespace
metadata:
  name: streamgauge-trial
  labels: {pod-security.kubernetes.io/enforce: restricted}
