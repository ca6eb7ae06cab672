# What reads the results beside the RayService. Remove what you do not use.
# One replica of each: two would send everything twice.
# Service links are off, or the Service below would set DEADPAN_DASHBOARD_PORT to a URL.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: deadpan-alerts
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: deadpan-alerts}
  template:
    metadata:
      labels: {app.kubernetes.io/name: deadpan-alerts}
    spec:
      serviceAccountName: deadpan
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: alerts
          image: deadpan:0.1.0-cpu
          args: [alerts, "s3://example-bucket/deadpan"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 2Gi}
          envFrom:
            - secretRef: {name: deadpan-s3, optional: true}
            # DEADPAN_ALERT_SLACK and the like. Without it, alerts only go to the log.
            - secretRef: {name: deadpan-alerts, optional: true}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: deadpan-handoff
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: deadpan-handoff}
  template:
    metadata:
      labels: {app.kubernetes.io/name: deadpan-handoff}
    spec:
      serviceAccountName: deadpan
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: handoff
          image: deadpan:0.1.0-cpu
          args: [handoff, "s3://example-bucket/deadpan"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 2Gi}
          envFrom:
            - secretRef: {name: deadpan-s3, optional: true}
          env:
            - {name: DEADPAN_HANDOFF_TOPIC, value: sarcastic-posts}
            - {name: DEADPAN_BROKERS, value: "kafka.example:9093"}
            - {name: DEADPAN_KAFKA_CA_FILE, value: /run/deadpan/kafka/ca.pem}
            - {name: DEADPAN_KAFKA_SASL, value: SCRAM-SHA-512}
            - {name: DEADPAN_KAFKA_USERNAME, value: deadpan}
            - {name: DEADPAN_KAFKA_PASSWORD_FILE, value: /run/deadpan/kafka/password}
          volumeMounts:
            - {name: kafka, mountPath: /run/deadpan/kafka, readOnly: true}
      volumes:
        - name: kafka
          secret: {secretName: deadpan-kafka}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: deadpan-dashboard
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: deadpan-dashboard}
  template:
    metadata:
      labels: {app.kubernetes.io/name: deadpan-dashboard}
    spec:
      serviceAccountName: deadpan
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: dashboard
          image: deadpan:0.1.0-cpu
          args: [dashboard, "s3://example-bucket/deadpan", --host, 0.0.0.0, --port, "8050"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 4Gi}
          envFrom:
            - secretRef: {name: deadpan-s3, optional: true}
          env:
            - name: DEADPAN_DASHBOARD_TOKEN
              valueFrom:
                secretKeyRef: {name: deadpan-dashboard, key: token}
          ports:
            - {name: http, containerPort: 8050}
          readinessProbe:
            tcpSocket: {port: http}
---
apiVersion: v1
kind: Service
metadata:
  name: deadpan-dashboard
spec:
  selector: {app.kubernetes.io/name: deadpan-dashboard}
  ports:
    - {name: http, port: 8050, targetPort: http}
