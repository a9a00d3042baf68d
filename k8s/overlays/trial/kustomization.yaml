# The services with their own Kafka, Prometheus and Grafana. One broker and no passwords: not for production.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: streamgauge-trial

resources:
  - namespace.yaml
  - ../../generator
  - ../../classifier
  - ../../metrics
  - ../../../monitoring
  - kafka.yaml
  - prometheus.yaml
  - grafana.yaml

# Build the Dockerfile with this tag and load it into the cluster, or name your registry with newName.
images:
  - {name: streamgauge, newTag: 0.1.0}

configMapGenerator:
  - name: streamgauge-config
    files: [config/streamgauge.yml]
  - name: kafka-config
    files: [config/server.properties]
  - name: prometheus-config
    files: [config/prometheus.yml]

patches:
  - path: restricted.yaml
    target: {kind: StatefulSet|Deployment, name: kafka|prometheus|grafana}
