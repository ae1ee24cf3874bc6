# A primary, two replicas and three Sentinels. See docs/docker.md.
#
# All share one network namespace and publish their ports unchanged, so that the addresses which
# Sentinel gives out, 127.0.0.1:7379 to 7381, are right on the host too.

name: lapse

x-member: &member
  # A node first waits up to shutdown-timeout for its replicas, and only then saves.
  stop_grace_period: 2m
  network_mode: service:network
  depends_on: [network]
  restart: unless-stopped

x-node: &node
  <<: *member
  build: &image {context: .., dockerfile: docker/Dockerfile}
  entrypoint: [start-from-seed, lapse-server]
  command:
    - --requirepass
    - &password ${LAPSE_PASSWORD:?choose a password for the nodes and the Sentinels}
    - --masterauth
    - *password
    - --maxmemory
    - 25%
    - --replica-max-lag-ms
    - "10000"

x-sentinel: &sentinel
  <<: *member
  build: {<<: *image, target: sentinel}
  depends_on:
    network: {condition: service_started}
    n1: {condition: service_healthy}
    n2: {condition: service_healthy}
    n3: {condition: service_healthy}
  entrypoint: [start-from-seed, redis-sentinel]
  command: [--requirepass, *password, --sentinel, auth-pass, mymaster, *password]

services:
  network:
    build: *image
    entrypoint: [sleep, infinity]
    init: true
    restart: unless-stopped
    healthcheck: {disable: true}
    ports:
      - 127.0.0.1:7379-7381:7379-7381
      - 127.0.0.1:26379-26381:26379-26381

  n1:
    <<: *node
    volumes: ["n1:/data"]
    environment:
      HEALTH_PORT: "7379"
      SEED: |
        bind *
        port 7379

  n2:
    <<: *node
    volumes: ["n2:/data"]
    environment:
      HEALTH_PORT: "7380"
      SEED: |
        bind *
        port 7380
        replicaof 127.0.0.1 7379

  n3:
    <<: *node
    volumes: ["n3:/data"]
    environment:
      HEALTH_PORT: "7381"
      SEED: |
        bind *
        port 7381
        replicaof 127.0.0.1 7379

  s1:
    <<: *sentinel
    volumes: ["s1:/data"]
    environment:
      HEALTH_PORT: "26379"
      SEED: |
        bind *
        port 26379
        sentinel monitor mymaster 127.0.0.1 7379 2
        sentinel down-after-milliseconds mymaster 3000
        sentinel failover-timeout mymaster 10000

  s2:
    <<: *sentinel
    volumes: ["s2:/data"]
    environment:
      HEALTH_PORT: "26380"
      SEED: |
        bind *
        port 26380
        sentinel monitor mymaster 127.0.0.1 7379 2
        sentinel down-after-milliseconds mymaster 3000
        sentinel failover-timeout mymaster 10000

  s3:
    <<: *sentinel
    volumes: ["s3:/data"]
    environment:
      HEALTH_PORT: "26381"
      SEED: |
        bind *
        port 26381
        sentinel monitor mymaster 127.0.0.1 7379 2
        sentinel down-after-milliseconds mymaster 3000
        sentinel failover-timeout mymaster 10000

volumes: {n1: {}, n2: {}, n3: {}, s1: {}, s2: {}, s3: {}}
