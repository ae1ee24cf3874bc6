#include "replication/internal.h"
#include "replication/relay.h"

#include <inttypes.h>
#include <stdlib.h>

/* Each attempt costs the primary a copy, and a disk is not mended in a moment. */
#define RETRY_AFTER_DISK_FAULT_US (10 * US_PER_SECOND)

void incoming_begin(struct link *link, const struct history *history, uint64_t offset,
                    bool has_all_writes)
{
    struct replication *replication = link->replication;
    struct incoming *incoming = &replication->incoming;
    uint64_t common = history_common_offset(&replication->history, history);
    *incoming = (struct incoming){
        .state = INCOMING_ARRIVING,
        .serial = incoming->serial + 1,
        .source = link->address,
        .is_foreign = link->is_foreign,
        .history = *history,
        .offset = offset,
        .has_own_clock =
            replication->recovery.pulling || !history_is_related(&replication->history, history),
        .drops_writes = replication->whole && !has_all_writes,
        .dropped_bytes = replication->log.end > common ? replication->log.end - common : 0,
        .spill_reader.database_count = replication->settings.database_count,
    };
    clock_init(&incoming->clock, replication->clock.read, 1);
    clock_follow(&incoming->clock);
    incoming->old_key_count = replication->host->load_open(replication->context);
    incoming->awaits_set_aside = incoming->drops_writes && replication->settings.keeps_files &&
                                 replication->host->has_data(replication->context);
    link->state = LINK_LOADING;
}

bool incoming_spills(struct replication *replication)
{
    struct incoming *incoming = &replication->incoming;
    if (!incoming->spills && replication->host->load_is_full(replication->context)) {
        incoming->spills = true;
        replication_log(replication, false,
                        "The old data and the new do not both fit in maxmemory, so the rest of the "
                        "full sync goes to a file first");
    }
    return incoming->spills;
}

static void finish(struct replication *replication, bool adopt)
{
    struct incoming *incoming = &replication->incoming;
    incoming->state = INCOMING_NONE;
    incoming->awaits_set_aside = incoming->spills = false;
    buffer_free(&incoming->spilled);
    unit_reader_free(&incoming->spill_reader);
    replication->host->load_close(replication->context, adopt);
    replication->wake_at_us = monotonic_us(replication);
}

void incoming_abandon(struct replication *replication)
{
    if (replication->incoming.state == INCOMING_NONE)
        return;
    if (replication->incoming.is_foreign)
        replication->foreign->close_load(replication->foreign, false);
    finish(replication, false);
}

void incoming_give_up(struct replication *replication, const char *reason)
{
    replication_log(replication, true, "Gave up the full sync from %s:%d: %s",
                    ADDRESS_FORMAT(replication->incoming.source), reason);
    replica_disconnect(replication);
    replication->upstream.dial_at_us = monotonic_us(replication) + RETRY_AFTER_DISK_FAULT_US;
}

static void adopt_clock(struct replication *replication)
{
    struct incoming *incoming = &replication->incoming;
    struct cluster_clock *clock = &replication->clock;
    if (replication->recovery.pulling) {
        /* Whatever time this node had was that of the data which has just gone. */
        clock->is_sampled = false;
        clock->floor_us = incoming->stamp.time_us > 0 ? incoming->stamp.time_us : 1;
        /* But two readings of one clock differ a little, and others may have been told the first.
         */
        if (clock->shared && clock->now_us > clock->floor_us &&
            llabs(clock->now_us - incoming->clock.now_us) < US_PER_SECOND)
            clock->floor_us = clock->now_us;
        clock_take(clock,
                   (struct clock_probe){monotonic_us(replication), clock_answer(&incoming->clock)},
                   incoming->knows_time);
    } else if (incoming->has_own_clock) {
        *clock = incoming->clock;
    }
    clock_forget_applied(clock);
    replica_note_stamp(replication, incoming->stamp);
}

static void install(struct replication *replication)
{
    struct incoming *incoming = &replication->incoming;
    primary_drop_replicas(replication, "this node has new data");
    finish(replication, true);
    if (incoming->drops_writes)
        replication_log(replication, true,
                        "Discarded %" PRIu64 " bytes of writes that %s:%d lacks; its data replaces "
                        "the %zu keys held here",
                        incoming->dropped_bytes, ADDRESS_FORMAT(incoming->source),
                        incoming->old_key_count);
    replication->history = incoming->history;
    replication_note_data(replication, incoming->offset);
    change_log_reset(&replication->log, incoming->offset);
    adopt_clock(replication);
    replica_start_following(replication, &incoming->sources);
    if (incoming->is_foreign)
        replication->foreign->close_load(replication->foreign, true);
    replication_log(replication, false, "Full sync from %s:%d is done: %" PRIu64 " bytes",
                    ADDRESS_FORMAT(incoming->source), incoming->received_bytes);
    replication_notify(replication, REPLICATION_DATA_CHANGED);
}

void incoming_end(struct replication *replication)
{
    struct incoming *incoming = &replication->incoming;
    incoming->state = INCOMING_WHOLE;
    if (!incoming->awaits_set_aside && !incoming->spills)
        install(replication);
}

void incoming_proceed(struct replication *replication)
{
    if (!replication->incoming.spills) {
        install(replication);
        return;
    }
    replication->incoming.state = INCOMING_REPLACING;
    replication_forget_data(replication);
    replication->host->drop_data(replication->context);
    replication_notify(replication, REPLICATION_DATA_CHANGED);
}

/* They were checked when they came. */
static bool apply_units(struct replication *replication, struct slice *bytes, bool is_last)
{
    struct unit unit;
    enum frame_status status;
    while ((status = unit_read(&replication->incoming.spill_reader, *bytes, &unit)) == FRAME_OK) {
        if (!frame_holds_changes(unit.frame.type) ||
            !unit_visit(&unit, replication->host->apply, replication->context))
            return false;
        *bytes = slice_after(*bytes, unit.bytes.len);
    }
    return status == FRAME_INCOMPLETE && (!is_last || bytes->len == 0);
}

void incoming_load_spilled(struct replication *replication, struct slice *bytes, bool is_last)
{
    bool fits = replication->incoming.is_foreign
                    ? replication->foreign->load(replication->foreign, bytes, is_last)
                    : apply_units(replication, bytes, is_last);
    if (!fits)
        incoming_give_up(replication, "the part that went to a file does not load");
    else if (is_last)
        install(replication);
}
