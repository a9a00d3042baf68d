apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../worker]
nameSuffix: -classifier
labels:
  - includeSelectors: true
    pairs: {app.kubernetes.io/name: streamgauge, app.kubernetes.io/component: classifier}
replicas:
  - {name: streamgauge, count: 2}
patches:
  # For pending events: see docs/late-labels.md.
  - target: {kind: StatefulSet}
    patch: |-
      - {op: add, path: /spec/template/spec/containers/0/resources/requests/ephemeral-storage, value: 12Gi}
