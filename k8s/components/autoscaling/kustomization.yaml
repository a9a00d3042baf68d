apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [scaled-object.yaml]

# Otherwise each `kubectl apply` would reset the replica count.
patches:
  - target: {kind: StatefulSet, labelSelector: app.kubernetes.io/component=classifier}
    patch: '[{"op": "remove", "path": "/spec/replicas"}]'
