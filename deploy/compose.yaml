# deadpan, Kafka and the dashboard on one machine. docs/operate/deploy.md says how to start them.
# Every port is published on loopback only.
name: deadpan

x-deadpan: &deadpan
  image: deadpan:0.1.0-cpu
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["data:/data"]

x-kafka-image: &kafka-image apache/kafka:4.1.1

services:
  kafka:
    image: *kafka-image
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      # A client is told where to go next, and that differs inside and outside this network.
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1  # There is no other replica to outlast a power cut.
      KAFKA_MESSAGE_MAX_BYTES: 16777216
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 30s
      timeout: 25s
      start_period: 2m

  topic:
    image: *kafka-image
    depends_on:
      kafka: {condition: service_healthy}
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
      --create --if-not-exists --topic posts --partitions 4

  deadpan:
    <<: *deadpan
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        VARIANT: cpu
        TORCH_CPU_INDEX: ${TORCH_CPU_INDEX:-}
    depends_on:
      topic: {condition: service_completed_successfully}
    command: run --config /etc/deadpan/ray_config.yaml --http-host 0.0.0.0 --http-port 8000
    environment:
      DEADPAN_BROKERS: kafka:19092
      DEADPAN_OUT: /data/results
      DEADPAN_API_TOKEN_FILE: /run/secrets/api_token
      DEADPAN_LOG_FORMAT: json
    secrets: [api_token]
    ports: ["127.0.0.1:8000:8000"]
    shm_size: 2gb  # For Ray's object store. The default is 64 MB.
    stop_grace_period: 1m  # Time to commit the work in flight.
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8000/readyz"]
      interval: 15s
      timeout: 10s
      start_period: 10m

  dashboard:
    <<: *deadpan
    pull_policy: never  # The service above builds it.
    depends_on:
      deadpan: {condition: service_healthy}
    command: dashboard /data/results --host 0.0.0.0 --port 8050
    environment:
      DEADPAN_DASHBOARD_TOKEN: ${DEADPAN_DASHBOARD_TOKEN:?give a token of 16 characters or more}
    ports: ["127.0.0.1:8050:8050"]

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    secrets: [api_token]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_password
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    secrets: [grafana_password]
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/deadpan.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/deadpan.yaml:ro
      - ./grafana/deadpan.json:/etc/grafana/dashboards/deadpan.json:ro
      - grafana:/var/lib/grafana

secrets:
  api_token: {environment: DEADPAN_API_TOKEN}
  grafana_password: {environment: GRAFANA_PASSWORD}

volumes:
  data:
  grafana:
  kafka:
  prometheus:
