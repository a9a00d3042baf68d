apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../worker]
nameSuffix: -generator
labels:
  - includeSelectors: true
    pairs: {app.kubernetes.io/name: streamgauge, app.kubernetes.io/component: generator}

# A StatefulSet would restart a generator whose sources have ended.
patches:
  - target: {kind: StatefulSet}
    patch: '[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--keep-alive"}]'
