# Three nodes that sort out their roles through three members of etcd. See docs/docker.md.
#
# All share one network namespace and publish the nodes' ports unchanged, so that the nodes' names,
# 127.0.0.1:7579 to 7581, are right on the host too. etcd listens only inside that namespace.

name: lapse-etcd

x-member: &member
  # A primary first hands over, and only then saves.
  stop_grace_period: 2m
  network_mode: service:network
  restart: unless-stopped

x-node: &node
  <<: *member
  build: &image {context: .., dockerfile: docker/Dockerfile}
  # So etcd is stopped last, and is there for the hand-over.
  depends_on: [network, e1, e2, e3]
  entrypoint:
    - lapse-server
    - /etc/lapse/lapse.conf
    - --coordinator
    - http://127.0.0.1:23791,http://127.0.0.1:23792,http://127.0.0.1:23793
    - --requirepass
    - &password ${LAPSE_PASSWORD:?choose a password for the nodes}
    - --masterauth
    - *password
    - --maxmemory
    - 25%

x-etcd: &etcd
  <<: *member
  build: {<<: *image, target: etcd}
  depends_on: [network]
  entrypoint:
    - etcd
    - --data-dir=member-data
    - --auto-compaction-retention=1h
    - --initial-cluster=e1=http://127.0.0.1:23801,e2=http://127.0.0.1:23802,e3=http://127.0.0.1:23803

services:
  network:
    build: *image
    entrypoint: [sleep, infinity]
    init: true
    restart: unless-stopped
    healthcheck: {disable: true}
    ports:
      - 127.0.0.1:7579-7581:7579-7581

  n1:
    <<: *node
    volumes: ["n1:/data"]
    command: [--port, "7579"]
    environment: {HEALTH_PORT: "7579"}

  n2:
    <<: *node
    volumes: ["n2:/data"]
    command: [--port, "7580"]
    environment: {HEALTH_PORT: "7580"}

  n3:
    <<: *node
    volumes: ["n3:/data"]
    command: [--port, "7581"]
    environment: {HEALTH_PORT: "7581"}

  e1:
    <<: *etcd
    volumes: ["e1:/data"]
    command:
      - --name=e1
      - --listen-client-urls=http://127.0.0.1:23791
      - --advertise-client-urls=http://127.0.0.1:23791
      - --listen-peer-urls=http://127.0.0.1:23801
      - --initial-advertise-peer-urls=http://127.0.0.1:23801

  e2:
    <<: *etcd
    volumes: ["e2:/data"]
    command:
      - --name=e2
      - --listen-client-urls=http://127.0.0.1:23792
      - --advertise-client-urls=http://127.0.0.1:23792
      - --listen-peer-urls=http://127.0.0.1:23802
      - --initial-advertise-peer-urls=http://127.0.0.1:23802

  e3:
    <<: *etcd
    volumes: ["e3:/data"]
    command:
      - --name=e3
      - --listen-client-urls=http://127.0.0.1:23793
      - --advertise-client-urls=http://127.0.0.1:23793
      - --listen-peer-urls=http://127.0.0.1:23803
      - --initial-advertise-peer-urls=http://127.0.0.1:23803

volumes: {n1: {}, n2: {}, n3: {}, e1: {}, e2: {}, e3: {}}
