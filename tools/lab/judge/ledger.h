/* The judge of writes: the latest acknowledged ones, and where they lie in the replication stream.
 * No I/O and no clock.
 *
 * A *term* is one node's time as the primary. A write is lost if its node had reached some offset
 * before the write was sent, went further before it was next asked, and the next term goes on from
 * no later than the first offset. */
#pragma once

#include "tools/lab/judge/judge.h"

enum {
    SHOWN_KEY_BYTES = 120,
    SHOWN_CLIENT_BYTES = 40,
    NOTHING_KEPT = -1 /* the offset at which a term ends whose data is gone altogether */
};

/* Term 0 is a node that is not known to be a primary. */
struct position {
    int64_t term;
    int64_t offset;
};

/* What is known of whether a write changed anything. */
enum change {
    CHANGE_NONE,
    CHANGE_POSSIBLE,
    CHANGE_PROVED
};

struct acknowledged_write {
    struct position before;
    int64_t offset_after; /* set by the ledger */
    int64_t answered_us;
    const void *primary;
    enum change change;
    bool is_withheld;
    /* For the report. */
    const char *command;
    const char *node;
    int64_t database;
    char client[SHOWN_CLIENT_BYTES];
    size_t key_len; /* of the whole key */
    char key[SHOWN_KEY_BYTES];
};

/* Also for a write whose change is only possible. */
typedef void ledger_loss_fn(void *context, const struct acknowledged_write *write,
                            struct position kept);

struct ledger *ledger_new(ledger_loss_fn *on_loss, void *context);
void ledger_free(struct ledger *ledger);

/* Room for one more, to be filled in, in place of the oldest. */
struct acknowledged_write *ledger_add(struct ledger *ledger);
/* How many were ever added. */
int64_t ledger_count(const struct ledger *ledger);
/* While a WAIT after the write with that index has not succeeded, its client does not rely on it.
 */
void ledger_withhold(struct ledger *ledger, int64_t index, bool is_withheld);
/* The primary has reported that position, asked when ledger_count was `end`. `first` is the `end`
 * of its report before. `is_one_change` if the data has changed since, by one write at most. */
void ledger_confirm(struct ledger *ledger, const void *primary, int64_t first, int64_t end,
                    struct position position, bool is_one_change);
/* When the first write was acknowledged that the term may not have had at that offset, or NEVER. */
int64_t ledger_first_beyond(const struct ledger *ledger, struct position position);
/* The term was kept only up to that offset. Reports its losses, also those confirmed later. A later
 * primary may keep still less of it. */
void ledger_end_term(struct ledger *ledger, struct position kept);
