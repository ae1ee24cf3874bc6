/* The steps of a scenario that have a reply. */
#pragma once

#include "tools/lab/base/client.h"
#include "tools/lab/cluster/lab.h"
#include "tools/lab/host/harness.h"
#include "tools/lab/scenario/expect.h"

/* One part's cluster, with a lasting connection to each node, so that MULTI and WAIT work. */
struct fixture {
    struct harness harness;
    struct client clients[PROCESSES_MAX];
    json_t *variables;
};

/* Defines $n1_port and so on, for the nodes that the harness has now. */
void fixture_name_ports(struct fixture *fixture);
void fixture_close(struct fixture *fixture);
/* A node's part of the status, valid until the next order. */
const json_t *fixture_find(struct fixture *fixture, const char *name, struct failure *failure);
struct client *fixture_client(struct fixture *fixture, const json_t *node);

/* Takes over the reply. NULL is no reply. */
void outcome_set(struct outcome *outcome, redisReply *reply);
/* Does the step, again and again if it allows, and leaves the reply that decided. False if the
 * step cannot be tried; otherwise the verdict is in *holds. */
bool fixture_ask(struct fixture *fixture, const struct step *step, struct outcome *outcome,
                 bool *holds, struct failure *failure);
