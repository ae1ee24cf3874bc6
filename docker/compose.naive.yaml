# A naive replica beside the default one. See docs/docker.md.
#
# The primary deletes an expired key only when it is asked for it, so until then the replicas are
# left to themselves.

name: lapse-naive

x-node: &node
  stop_grace_period: 2m
  build: {context: .., dockerfile: docker/Dockerfile}

x-password: &password ${LAPSE_PASSWORD:?choose a password for the nodes}

services:
  primary:
    <<: *node
    ports: ["127.0.0.1:7479:6379"]
    command: [--requirepass, *password, --maxmemory, 25%, --expire-strategy, lazy]

  replica:
    <<: *node
    ports: ["127.0.0.1:7480:6379"]
    depends_on: [primary]
    command: [--requirepass, *password, --masterauth, *password, --maxmemory, 25%,
              --replicaof, primary, "6379", --replica-max-lag-ms, "10000"]

  naive:
    <<: *node
    ports: ["127.0.0.1:7481:6379"]
    depends_on: [primary]
    command: [--requirepass, *password, --masterauth, *password, --maxmemory, 25%,
              --replicaof, primary, "6379", --replica-expiry, naive]
