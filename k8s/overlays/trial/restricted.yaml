# Puts Kafka, Prometheus and Grafana under the same restrictions as the services.
- {op: add, path: /spec/template/spec/automountServiceAccountToken, value: false}
- {op: add, path: /spec/template/spec/enableServiceLinks, value: false}
- {op: add, path: /spec/template/spec/securityContext/runAsNonRoot, value: true}
- {op: add, path: /spec/template/spec/securityContext/seccompProfile, value: {type: RuntimeDefault}}
- op: add
  path: /spec/template/spec/containers/0/securityContext
  value:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
