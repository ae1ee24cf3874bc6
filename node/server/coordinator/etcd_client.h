/* The coordinator, as etcd's JSON gateway gives it. */
#pragma once

#include "node/config/config.h"
#include "replication/membership/coordinator.h"

#include <ev.h>

enum {
    /* The watch, transactions, and probes of a few members with their lookups. */
    ETCD_DESCRIPTORS = 24
};

struct etcd_client;

/* Follows changes of the configuration. It costs nothing until that has a coordinator. */
struct etcd_client *etcd_client_create(struct ev_loop *loop, struct config *config);
void etcd_client_destroy(struct etcd_client *client);
/* Checks the configuration, and loads what it needs. */
bool etcd_client_open(struct etcd_client *client, struct buffer *error);

struct coordinator etcd_client_coordinator(struct etcd_client *client);
/* The listener is called only from within etcd_client_deliver. */
bool etcd_client_has_notices(const struct etcd_client *client);
void etcd_client_deliver(struct etcd_client *client);
