apiVersion: v1
kind: Service
metadata:
  name: kafka
spec:
  clusterIP: None
  # The broker writes transaction markers to itself by this name, also while it starts.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: kafka}
  ports:
    - {name: kafka, port: 9092}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kafka
spec:
  serviceName: kafka
  selector:
    matchLabels: {app.kubernetes.io/name: kafka}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kafka}
    spec:
      terminationGracePeriodSeconds: 60
      securityContext: {runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: kafka
          # Not 4.3.0 to 4.4.0, which can lose transaction markers (KAFKA-20734).
          image: apache/kafka:4.2.2
          # The image's own start script writes to its root file system.
          command:
            - sh
            - -ec
            - |
              /opt/kafka/bin/kafka-storage.sh format --ignore-formatted --cluster-id c3RyZWFtZ2F1Z2UtazhzMQ --config /etc/broker/server.properties
              exec /opt/kafka/bin/kafka-server-start.sh /etc/broker/server.properties
          env:
            - {name: KAFKA_HEAP_OPTS, value: -Xmx768m}
            - {name: LOG_DIR, value: /tmp/logs}
          ports:
            - {name: kafka, containerPort: 9092}
          startupProbe:
            tcpSocket: {port: kafka}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            tcpSocket: {port: kafka}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            tcpSocket: {port: kafka}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: config, mountPath: /etc/broker, readOnly: true}
            - {name: data, mountPath: /var/lib/kafka/data}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: kafka-config}}
        - {name: scratch, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
