# Gives every service the login and the CA. A pod does not start until both Secrets exist.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: streamgauge
spec:
  template:
    spec:
      containers:
        - name: streamgauge
          env:
            - name: STREAMGAUGE_CLIENT_SASL_USERNAME
              valueFrom:
                secretKeyRef: {name: streamgauge-kafka-login, key: username}
            - name: STREAMGAUGE_CLIENT_SASL_PASSWORD
              valueFrom:
                secretKeyRef: {name: streamgauge-kafka-login, key: password}
          volumeMounts:
            - {name: kafka-ca, mountPath: /etc/kafka-ca, readOnly: true}
      volumes:
        - name: kafka-ca
          secret:
            secretName: streamgauge-kafka-ca
            items: [{key: ca.crt, path: ca.crt}]
