/* What kind of command a request is, by the server's own COMMAND table, and which kinds an error
 * such as READONLY answers. */
#pragma once

#include "proto/slice.h"

#include <hiredis/hiredis.h>
#include <jansson.h>

enum command_trait {
    TRAIT_WRITES = 1 << 0,
    TRAIT_READS = 1 << 1,
    TRAIT_GROWS = 1 << 2,
    TRAIT_NEEDS_DATA = 1 << 3,
    TRAIT_NEEDS_PRIMARY = 1 << 4,
    TRAIT_WAITS_FOR_SCRIPTS = 1 << 5,
};

/* Adds the rows of a reply to COMMAND to an object. */
void commands_learn(json_t *table, const redisReply *rows);
/* None for an unknown command, and for all if the table is NULL. */
unsigned commands_traits(const json_t *table, const struct slice *arguments, size_t count);

struct rejection {
    char text[160];  /* without the minus; empty for none */
    unsigned traits; /* it answers commands with any of these */
};

/* A well-known code alone gets its usual text. */
struct rejection rejection_of(const char *error);
