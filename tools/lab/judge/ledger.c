#include "tools/lab/judge/ledger.h"

#include "proto/memory.h"

#include <sys/param.h>

enum {
    WRITES_KEPT = 1 << 16,
    ENDS_KEPT = 64
};

struct ledger {
    ledger_loss_fn *on_loss;
    void *context;
    struct position ends[ENDS_KEPT];
    int64_t count;
    struct acknowledged_write writes[WRITES_KEPT];
};

struct ledger *ledger_new(ledger_loss_fn *on_loss, void *context)
{
    struct ledger *ledger = memory_zeroed(1, sizeof *ledger);
    ledger->on_loss = on_loss;
    ledger->context = context;
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    free(ledger);
}

struct acknowledged_write *ledger_add(struct ledger *ledger)
{
    struct acknowledged_write *write = &ledger->writes[ledger->count++ % WRITES_KEPT];
    write->offset_after = NEVER;
    write->is_withheld = false;
    return write;
}

int64_t ledger_count(const struct ledger *ledger)
{
    return ledger->count;
}

static int64_t oldest_of(const struct ledger *ledger)
{
    return MAX(ledger->count - WRITES_KEPT, 0);
}

static void report_if_lost(const struct ledger *ledger, const struct acknowledged_write *write)
{
    const struct position *kept = &ledger->ends[write->before.term % ENDS_KEPT];
    if (write->change != CHANGE_NONE && !write->is_withheld && kept->term == write->before.term &&
        write->before.offset >= kept->offset && write->offset_after != NEVER &&
        write->offset_after > write->before.offset)
        ledger->on_loss(ledger->context, write, *kept);
}

void ledger_withhold(struct ledger *ledger, int64_t index, bool is_withheld)
{
    struct acknowledged_write *write = &ledger->writes[index % WRITES_KEPT];
    if (index < oldest_of(ledger) || write->is_withheld == is_withheld)
        return;
    write->is_withheld = is_withheld;
    report_if_lost(ledger, write);
}

void ledger_confirm(struct ledger *ledger, const void *primary, int64_t first, int64_t end,
                    struct position position, bool is_one_change)
{
    for (int64_t i = MAX(first, oldest_of(ledger)); i < end && position.term != 0; i++) {
        struct acknowledged_write *write = &ledger->writes[i % WRITES_KEPT];
        if (write->primary == primary && write->before.term == position.term) {
            write->offset_after = position.offset;
            if (is_one_change && write->change == CHANGE_POSSIBLE)
                write->change = CHANGE_PROVED;
            report_if_lost(ledger, write);
        }
    }
}

int64_t ledger_first_beyond(const struct ledger *ledger, struct position position)
{
    for (int64_t i = oldest_of(ledger); i < ledger->count; i++) {
        const struct acknowledged_write *write = &ledger->writes[i % WRITES_KEPT];
        if ((write->before.term == position.term || write->before.term == 0) &&
            write->offset_after > position.offset)
            return i == oldest_of(ledger) ? 0 : write->answered_us;
    }
    return NEVER;
}

void ledger_end_term(struct ledger *ledger, struct position kept)
{
    struct position *end = &ledger->ends[kept.term % ENDS_KEPT];
    int64_t reported_from = end->term == kept.term ? end->offset : NEVER;
    if (kept.offset >= reported_from)
        return;
    *end = kept;
    for (int64_t i = oldest_of(ledger); i < ledger->count; i++) {
        const struct acknowledged_write *write = &ledger->writes[i % WRITES_KEPT];
        if (write->before.term == kept.term && write->before.offset < reported_from)
            report_if_lost(ledger, write);
    }
}
