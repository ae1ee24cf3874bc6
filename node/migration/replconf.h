/* What a replica of the Redis kind, or redis-cli, says of itself before it asks for the data. */
#pragma once

#include "proto/reply.h"
#include "replication/link.h"

/* All zeroes is one that has said nothing. */
struct introduction {
    struct address address; /* where it listens; the host may be empty */
    bool takes_new_id;      /* after +CONTINUE */
    bool is_valkey;
    bool has_field_ttls; /* false where it does not show */
    bool wants_only_rdb;
    bool wants_only_functions;
};

/* Takes REPLCONF's arguments, without its name, and replies as Redis does. */
void replconf_run(struct introduction *introduction, const struct slice *words, size_t count,
                  struct reply *reply);
