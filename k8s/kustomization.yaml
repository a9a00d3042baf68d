apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

# Leave out the generator if your own producers write the events.
resources: [generator, classifier, metrics]

# Build the Dockerfile, push it to your registry, and name it here.
images:
  - {name: streamgauge, newName: registry.example.com/streamgauge, newTag: 0.1.0}

# components: [components/prometheus-operator, components/autoscaling]

configMapGenerator:
  - name: streamgauge-config
    files: [streamgauge.yml]
