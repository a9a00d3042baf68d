# The rules and dashboards as ConfigMaps. Kustomize reads no file outside a kustomization's directory.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

configMapGenerator:
  - name: prometheus-rules
    files: [prometheus/rules.yml]
  - name: grafana-datasources
    files: [grafana/provisioning/datasources/prometheus.yml]
  - name: grafana-providers
    files: [grafana/provisioning/dashboards/streamgauge.yml]
  - name: grafana-dashboards
    files: [grafana/dashboards/model-quality.json, grafana/dashboards/pipeline-health.json]
