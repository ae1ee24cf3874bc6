#include "node/tests/sim/ledger.h"

#include "node/store/keyspace/key.h"

struct ledger ledger_of(struct store *store)
{
    struct ledger ledger = {0};
    const struct entry *entry = key_find_stored(store, LEDGER_DATABASE, SLICE("ledger")).entry;
    if (entry != NULL)
        slice_copy_to((char *)ledger.bits, entry_value(entry));
    return ledger;
}

int ledger_first_missing(const struct ledger *wanted, const struct ledger *held)
{
    for (size_t i = 0; i < sizeof wanted->bits; i++) {
        unsigned missing = wanted->bits[i] & ~held->bits[i];
        if (missing != 0)
            return (int)i * 8 + __builtin_clz(missing) - 24;
    }
    return -1;
}

void ledger_add(struct ledger *ledger, const struct ledger *more)
{
    for (size_t i = 0; i < sizeof ledger->bits; i++)
        ledger->bits[i] |= more->bits[i];
}

void ledger_remove(struct ledger *ledger, const struct ledger *less)
{
    for (size_t i = 0; i < sizeof ledger->bits; i++)
        ledger->bits[i] &= (unsigned char)~less->bits[i];
}
