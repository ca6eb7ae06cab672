# The pipeline on KubeRay 1.6 or later. docs/operate/deploy.md lists what to change, and the Secrets.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: deadpan
spec:
  # ray_config.yaml, but for the HTTP host and the `args` that describe this deployment.
  serveConfigV2: |
    proxy_location: HeadOnly

    http_options:
      host: 0.0.0.0
      port: 8000

    logging_config:
      log_level: WARNING
      enable_access_log: false

    applications:
      - name: deadpan
        route_prefix: /
        import_path: deadpan.serve:build
        args:
          format_version: 1
          topic: posts
          consumers: 1
          detectors: 1
          explainers: 1

          brokers: kafka.example:9093
          kafka_ca_file: /run/deadpan/kafka/ca.pem
          kafka_sasl: SCRAM-SHA-512
          kafka_username: deadpan
          kafka_password_file: /run/deadpan/kafka/password
          out: s3://example-bucket/deadpan
          api_token_file: /run/deadpan/api/token
          log_format: json

          max_consumers: 4
          max_detectors: 8
          max_explainers: 2
          threads: 2
          # Moves the models to the gpu group, which otherwise stays empty.
          # gpus_per_replica: 0.5

  rayClusterConfig:
    rayVersion: "2.61.0"
    authOptions:
      mode: token  # KubeRay makes the token, and gives it to every Ray container.
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 300
      securityContext: &unprivileged
        allowPrivilegeEscalation: false
        capabilities:
          drop: [ALL]

    headGroupSpec:
      rayStartParams:
        num-cpus: "0"  # Keeps the models off the head, whose loss restarts the cluster.
      template:
        spec:
          serviceAccountName: deadpan-head
          enableServiceLinks: false
          securityContext: &non-root
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: ray
              image: deadpan:0.1.0-cpu
              securityContext: *unprivileged
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 8000}
              resources:
                requests: {cpu: "2", memory: 6Gi}
                limits: {cpu: "2", memory: 6Gi}
              envFrom: &s3
                - secretRef:
                    name: deadpan-s3
                    optional: true  # Not needed where the pod has a cloud identity.
              volumeMounts: &mounts
                - {name: api, mountPath: /run/deadpan/api, readOnly: true}
                - {name: kafka, mountPath: /run/deadpan/kafka, readOnly: true}
              # Ray's health, not deadpan's: KubeRay deploys the application only to a ready head,
              # and its default probe for workers asks a Serve proxy, which only the head has.
              startupProbe: &starts
                httpGet: &health {path: /api/healthz, port: 52365}
                periodSeconds: 5
                timeoutSeconds: 5
                failureThreshold: 60
              readinessProbe: &ready
                httpGet: *health
                periodSeconds: 10
                timeoutSeconds: 5
                failureThreshold: 6
              livenessProbe: &alive
                httpGet: *health
                periodSeconds: 10
                timeoutSeconds: 5
                failureThreshold: 30
          volumes: &secrets
            - name: api
              secret: {secretName: deadpan-api}
            - name: kafka
              secret: {secretName: deadpan-kafka}

    workerGroupSpecs:
      - groupName: cpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: deadpan
            automountServiceAccountToken: false
            enableServiceLinks: false
            terminationGracePeriodSeconds: 60
            securityContext: *non-root
            containers:
              - name: ray
                image: deadpan:0.1.0-cpu
                securityContext: *unprivileged
                resources:
                  requests: {cpu: "6", memory: 16Gi}
                  limits: {cpu: "6", memory: 16Gi}
                envFrom: *s3
                volumeMounts: *mounts
                startupProbe: *starts
                readinessProbe: *ready
                livenessProbe: *alive
            volumes: *secrets

      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 6
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: deadpan
            automountServiceAccountToken: false
            enableServiceLinks: false
            terminationGracePeriodSeconds: 60
            securityContext: *non-root
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray
                image: deadpan:0.1.0-gpu
                securityContext: *unprivileged
                resources:
                  requests: {cpu: "6", memory: 16Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "6", memory: 16Gi, nvidia.com/gpu: "1"}
                envFrom: *s3
                volumeMounts: *mounts
                startupProbe: *starts
                readinessProbe: *ready
                livenessProbe: *alive
            volumes: *secrets
