/* A node, as it described itself a moment ago. */
#pragma once

#include "tools/ctl/base/connection.h"

/* The last move of slots that a primary began. */
struct move_report {
    char state[16]; /* empty if it was not asked */
    char target[256];
    int64_t keys_sent;
    int64_t keys_total;
    bool is_target_saving;
    struct failure error;
};

struct node {
    struct endpoint endpoint;
    char name[MEMBER_NAME_MAX + 8]; /* host:port */
    char *info;                     /* NULL if it gave none */
    struct failure silence;         /* why not */
    struct move_report move;
    struct node *upstream; /* that it follows, if that is known */
    struct shard *shard;
};

struct node *node_create(const struct endpoint *endpoint);
void node_destroy(struct node *node);
/* Asks again, over an open connection. */
bool node_refresh(struct node *node, struct connection *connection);
/* The same over a connection of its own. */
bool node_probe(struct node *node, const struct ctl *ctl);
/* On failure, the ctl has the cause. */
bool node_connect(const struct node *node, struct ctl *ctl, struct connection *connection);
/* Takes the connection's last failure as the ctl's, and returns false. */
bool node_fail(const struct node *node, struct ctl *ctl, const struct connection *connection);

/* Fields of INFO. A node that did not answer has none. */
struct slice node_text(const struct node *node, const char *field);
bool node_says(const struct node *node, const char *field, const char *value);
int64_t node_number(const struct node *node, const char *field, int64_t absent);
int64_t node_key_count(const struct node *node);

bool node_is_primary(const struct node *node);
/* Whether it is a primary that takes requests. */
bool node_serves(const struct node *node);
/* Whether it is a replica with whole data and a link to its primary. */
bool node_follows(const struct node *node);
/* Whether it distrusts the coordinator's record, and takes no part in changes. */
bool node_is_fenced(const struct node *node);
bool node_is_moving_slots(const struct node *node);

/* False if it follows none, or has no such replica. */
bool node_upstream_address(const struct node *node, struct endpoint *endpoint);
bool node_replica_address(const struct node *node, size_t index, struct endpoint *endpoint);
