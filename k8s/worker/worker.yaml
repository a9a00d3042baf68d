apiVersion: v1
kind: Service
metadata:
  name: streamgauge
spec:
  clusterIP: None
  # A worker that is recovering is not ready, but Prometheus must still scrape it.
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 9470}
---
# A StatefulSet for its stable pod names: a restarted worker fences its predecessor at once.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: streamgauge
spec:
  serviceName: streamgauge
  replicas: 1
  podManagementPolicy: Parallel
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9470"
    spec:
      automountServiceAccountToken: false
      # Service links would set STREAMGAUGE_* variables that are not configuration keys.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: streamgauge
          image: streamgauge
          args: ["$(SERVICE)"]
          env:
            - name: SERVICE
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/component']"}
            - {name: STREAMGAUGE_CONFIG, value: /etc/streamgauge/streamgauge.yml}
            - {name: STREAMGAUGE_HOST, value: 0.0.0.0}
            - {name: STREAMGAUGE_PORT, value: "9470"}
          envFrom:
            - secretRef: {name: streamgauge-secrets, optional: true}
          ports:
            - {name: http, containerPort: 9470}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 768Mi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/streamgauge, readOnly: true}
            - {name: cache, mountPath: /var/cache/streamgauge}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: streamgauge-config}}
        # Compiled kernels and the files of pending events. It must be a disk, not memory.
        - {name: cache, emptyDir: {}}
        - {name: scratch, emptyDir: {}}
