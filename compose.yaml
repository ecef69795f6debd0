# Kafka, Deadpan's roles, Prometheus and Grafana on one machine. See docs/deployment.md.
name: deadpan

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-deadpan: &deadpan
  <<: *service
  build:
    context: .
    dockerfile: deploy/Dockerfile
  init: true
  read_only: true
  tmpfs: [/tmp]
  stop_grace_period: 45s
  environment:
    DEADPAN_BROKER: kafka:19092
    DEADPAN_TOKEN: ${DEADPAN_TOKEN:?put a random token in .env (see docs/deployment.md)}
    DEADPAN_WATCH: ${DEADPAN_WATCH:-commuting worklife homecooking gadgets football neighbours}
  depends_on:
    kafka: {condition: service_healthy}
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import urllib.request as u; u.urlopen("http://127.0.0.1:8400/healthz", timeout=8)
    interval: 15s
    timeout: 10s
    start_period: 90s

services:
  kafka:
    <<: *service
    image: apache/kafka:4.1.0
    user: appuser
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 20s
      timeout: 20s
      start_period: 60s

  # Each worker needs a volume of its own, so add a service rather than a replica.
  worker-1:
    <<: *deadpan
    command: [run, --role, worker]
    volumes: ["worker-1:/data"]

  worker-2:
    <<: *deadpan
    command: [run, --role, worker]
    volumes: ["worker-2:/data"]

  recorder:
    <<: *deadpan
    command: [run, --role, recorder]
    ports: ["127.0.0.1:8400:8400"]
    volumes: ["verdicts:/data"]

  updater:
    <<: *deadpan
    command: [run, --role, updater]
    volumes: ["verdicts:/data"]
    depends_on:
      recorder: {condition: service_healthy}

  # Made-up conversations. Leave them out with: docker compose up --scale sample=0
  sample:
    <<: *deadpan
    command: [publish, --sample, --rate, "20"]
    # It serves nothing, so this only shows that it can reach the broker.
    healthcheck:
      test: [CMD, python, -c, 'import socket; socket.create_connection(("kafka", 19092), 8)']
      interval: 60s

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    user: "65534:65534"
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      # Long enough for backfilled archives; the size bounds the disk.
      - --storage.tsdb.retention.time=30y
      - --storage.tsdb.retention.size=10GB
    # No uid or gid: Docker Engine before 28 cannot look them up, and the default mode is readable.
    secrets: [deadpan_token]
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 15s
      start_period: 60s

  grafana:
    <<: *service
    image: grafana/grafana:11.6.14
    user: "472"
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?put a password in .env (see docs/deployment.md)}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/talk.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 15s
      start_period: 60s

secrets:
  deadpan_token:
    environment: DEADPAN_TOKEN

volumes:
  kafka:
  worker-1:
  worker-2:
  verdicts:
  prometheus:
  grafana:
