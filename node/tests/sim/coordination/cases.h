/* Chosen situations under a coordinator. Each function runs a group and returns its failures. */
#pragma once

#include "node/tests/sim/cases.h"
#include "node/tests/sim/coordination/shard.h"

#define NO_FILES "save \"\""

int run_client_cases(void);
int run_member_cases(void);

enum {
    FAILOVER_MS = 200
};

/* Machine 0 leads, all are in sync, and no client runs by itself. */
struct shard *settled_shard(int machine_count, const char *files, const char *directives);
/* Fails the test if a promise was broken on the way. */
void end_shard(struct shard *shard);
/* Sends the commands as the operator, and runs until they are answered. */
const char *shard_call(struct shard *shard, struct machine *machine, const char *commands);
/* Whether INFO coordination has this text. */
bool shows(struct machine *machine, const char *text);
