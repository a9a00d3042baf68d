name: streamgauge

# Pending events aside, every volume and log has a size limit, and they total under 5 GB: see docs/operations.md.
x-container: &container
  restart: unless-stopped
  logging:
    driver: local
    options: {max-size: 5m, max-file: "2"}

x-streamgauge: &streamgauge
  <<: *container
  build: .
  networks:
    default: {aliases: [workers]}  # Prometheus discovers every worker by this name
  stop_grace_period: 60s
  read_only: true
  tmpfs: [/tmp]
  environment:
    STREAMGAUGE_CONFIG: /etc/streamgauge/compose.yml
    STREAMGAUGE_KAFKA: kafka:19092
    STREAMGAUGE_HOST: 0.0.0.0
    STREAMGAUGE_PORT: "9470"
  volumes:
    - ./config:/etc/streamgauge:ro
    - kernels:/var/cache/streamgauge  # also the files of pending events, since /tmp is memory
  depends_on:
    kafka: {condition: service_healthy}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9470/readyz', timeout=4)"]
    interval: 10s
    timeout: 5s
    start_period: 3m

services:
  kafka:
    <<: *container
    # 4.3.0 to 4.4.0 can lose a commit when this single broker is killed: see docs/kafka.md.
    image: apache/kafka:4.2.2
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      # Offsets must outlast any time that the stack is down; the default is a week.
      KAFKA_OFFSETS_RETENTION_MINUTES: "5256000"
      # Retention is by size only: a time limit would delete unread events while the stack is down.
      KAFKA_LOG_RETENTION_MS: "-1"
      KAFKA_LOG_RETENTION_BYTES: "201326592"  # 192 MiB per partition; config/compose.yml lowers it for results
      KAFKA_LOG_SEGMENT_BYTES: "16777216"
      KAFKA_LOG_RETENTION_CHECK_INTERVAL_MS: "5000"
      KAFKA_LOG_SEGMENT_DELETE_DELAY_MS: "1000"
      # Compacted topics keep transaction markers for this long; the default is a day.
      KAFKA_LOG_CLEANER_DELETE_RETENTION_MS: "3600000"
      KAFKA_OFFSETS_TOPIC_SEGMENT_BYTES: "8388608"
      KAFKA_TRANSACTION_STATE_LOG_SEGMENT_BYTES: "8388608"
      KAFKA_METADATA_LOG_SEGMENT_BYTES: "8388608"
      KAFKA_METADATA_MAX_RETENTION_BYTES: "16777216"
      # Log to the console only. By default the broker also writes files that are never deleted.
      KAFKA_LOG4J_OPTS: -Dlog4j2.configurationFile=/opt/kafka/config/tools-log4j2.yaml
      KAFKA_GC_LOG_OPTS: -Xlog:gc=off
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 15s
      start_period: 60s

  generator:
    <<: *streamgauge
    command: [generator, --keep-alive]

  classifier:
    <<: *streamgauge
    command: [classifier]

  metrics:
    <<: *streamgauge
    command: [metrics]

  # docker compose run --rm -v "$PWD/my.csv:/data/my.csv:ro" replay /data/my.csv --rate 500
  replay:
    <<: *streamgauge
    profiles: [replay]
    entrypoint: [streamgauge, replay]
    restart: "no"
    networks: [default]
    healthcheck: {disable: true}

  # docker compose up monitor grafana, after editing config/monitor.yml
  monitor:
    <<: *streamgauge
    profiles: [monitor]
    command: [monitor]
    environment:
      STREAMGAUGE_CONFIG: /etc/streamgauge/monitor.yml
      STREAMGAUGE_FOLDER: /var/lib/streamgauge
      STREAMGAUGE_HOST: 0.0.0.0
      STREAMGAUGE_PORT: "9470"
    volumes:
      - ./config:/etc/streamgauge:ro
      - kernels:/var/cache/streamgauge
      - monitor:/var/lib/streamgauge
    depends_on: {}

  prometheus:
    <<: *container
    image: prom/prometheus:v3.14.0
    ports: ["127.0.0.1:9090:9090"]
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.size=512MB
      - --web.listen-address=0.0.0.0:9090
    volumes:
      - ./monitoring/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    depends_on: [alertmanager]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]
      interval: 10s

  alertmanager:
    <<: *container
    image: prom/alertmanager:v0.34.0
    ports: ["127.0.0.1:9093:9093"]
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --web.listen-address=0.0.0.0:9093
      - --cluster.listen-address=
    volumes:
      - ./monitoring/alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9093/-/ready"]
      interval: 10s

  grafana:
    <<: *container
    image: grafana/grafana:13.2.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/model-quality.json
    volumes:
      - ./monitoring/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./monitoring/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on: [prometheus]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      start_period: 60s

volumes:
  kafka:
  kernels:
  monitor:
  prometheus:
  alertmanager:
  grafana:
