# The services, on a Kafka that asks for TLS and a password. docs/kubernetes.md shows how to make the two Secrets.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: streamgauge

# Leave out the generator if your own producers write the events.
resources: [../../generator, ../../classifier, ../../metrics]

# components: [../../components/prometheus-operator, ../../components/autoscaling]

# Build the Dockerfile, push it to your registry, and name it here.
images:
  - {name: streamgauge, newName: registry.example.com/streamgauge, newTag: 0.1.0}

configMapGenerator:
  - name: streamgauge-config
    files: [streamgauge.yml]

patches:
  - path: secrets.yaml
    target: {kind: StatefulSet}
