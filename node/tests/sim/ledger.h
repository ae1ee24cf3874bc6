/* A set of client writes, by their numbers. Each batch of the workload sets its own bit in one key,
 * so a node's data shows which writes it has without the node's word being taken for it. */
#pragma once

#include "node/store/keyspace/store.h"

enum {
    LEDGER_DATABASE = 3,
    LEDGER_WRITES_MAX = 2048,
};

struct ledger {
    unsigned char bits[LEDGER_WRITES_MAX / 8];
};

struct ledger ledger_of(struct store *store);
/* The first write in `wanted` that `held` lacks, or -1. */
int ledger_first_missing(const struct ledger *wanted, const struct ledger *held);
void ledger_add(struct ledger *ledger, const struct ledger *more);
void ledger_remove(struct ledger *ledger, const struct ledger *less);

static inline bool ledger_has(const struct ledger *ledger, int write)
{
    return (ledger->bits[write / 8] & 0x80 >> write % 8) != 0;
}

static inline bool ledger_has_all(const struct ledger *held, const struct ledger *wanted)
{
    return ledger_first_missing(wanted, held) < 0;
}
