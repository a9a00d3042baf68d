# What the three services have in common. Each adds a suffix, and the label that is also its command.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [worker.yaml]
