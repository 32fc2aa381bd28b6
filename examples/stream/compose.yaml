# Kafka, an S3 server, a producer whose events gain a nested field, and two streams that share the topic.
#
#   cd examples/stream
#   docker compose up --build
#   docker compose exec stream lakegate schema s3://lake/ods/rides
#
# No port is published, and `docker compose down` removes the data.
name: lakegate-stream

services:
  kafka:
    image: apache/kafka:4.0.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --create --if-not-exists --topic rides --partitions 4
      interval: 10s
      retries: 12

  s3:
    build:
      dockerfile_inline: |
        FROM mambaorg/micromamba:2
        RUN micromamba install -y -n base -c conda-forge minio-server && mkdir -p /tmp/data/lake
    command: minio server /tmp/data --quiet
    environment:
      MINIO_ROOT_USER: example
      MINIO_ROOT_PASSWORD: example-secret
      MINIO_UPDATE: "off"

  producer:
    image: apache/kafka:4.0.0
    depends_on:
      kafka: { condition: service_healthy }
    entrypoint:
      - bash
      - -c
      - |
        for ((ride = 1; ; ride++)); do
          battery=$$( ((ride > 600)) && echo ", \"battery\": $$((ride % 100))")
          echo "$$ride|{\"ride\": $$ride, \"bike\": {\"id\": \"B-$$((ride % 40))\"$$battery}}"
          sleep 0.1
        done | /opt/kafka/bin/kafka-console-producer.sh --bootstrap-server kafka:9092 --topic rides \
          --property parse.key=true --property 'key.separator=|'

  stream:
    build:
      context: ../..
      dockerfile_inline: |
        FROM rust:1.95-bookworm AS build
        COPY . /source
        RUN cargo install --locked --path /source/crates/cli --root /usr/local --no-default-features --features kafka
        FROM debian:bookworm-slim
        RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libssl3
        COPY --from=build /usr/local/bin/lakegate /usr/local/bin/
        USER nobody
    command: lakegate stream s3://lake/ods/rides --brokers kafka:9092 --topic rides --group rides --layer ods
    deploy: { replicas: 2 }
    depends_on:
      kafka: { condition: service_healthy }
      s3: { condition: service_started }
    environment:
      AWS_ENDPOINT_URL: http://s3:9000
      AWS_ACCESS_KEY_ID: example
      AWS_SECRET_ACCESS_KEY: example-secret
