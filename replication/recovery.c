/* A primary that restarts may be behind its replicas, and may have the wrong time. It holds their
 * links, sends its own Hello down the best one, and follows that stream until it is level.
 *
 * A replica in a chain does the same for its own replicas, when its primary asks for what they
 * have.
 */
#include "replication/internal.h"

#include <inttypes.h>

#define SHORT_WAIT_US (250 * US_PER_MS)
#define LONG_WAIT_US (5 * US_PER_SECOND)
#define LOST_SOURCE_WAIT_US (3 * US_PER_SECOND)
#define ANSWER_WAIT_US US_PER_SECOND

static void wait_at_least(struct replication *replication, int64_t wait_us)
{
    struct recovery *recovery = &replication->recovery;
    int64_t until_us = monotonic_us(replication) + wait_us;
    if (!recovery->waiting || until_us > recovery->decide_at_us)
        recovery->decide_at_us = until_us;
    recovery->waiting = true;
    replication->wake_at_us = monotonic_us(replication);
    replication_notify(replication, REPLICATION_ROLE_CHANGED);
}

void replication_await_replicas(struct replication *replication, const uint64_t *expected,
                                size_t count, bool is_as_stopped)
{
    struct recovery *recovery = &replication->recovery;
    replication_seal(replication);
    buffer_append(&recovery->expected,
                  (struct slice){(const char *)expected, count * sizeof *expected});
    if (replication->replica) {
        replication->upstream.is_given = false;
        recovery->asks_below = count > 0 && !replication->leases.is_on;
        recovery->decide_at_us = monotonic_us(replication) + LONG_WAIT_US;
        return;
    }
    recovery->open = replication->settings.recover;
    recovery->serve_from_us = is_as_stopped ? 0 : monotonic_us(replication) + SHORT_WAIT_US;
    if (recovery->open && (count > 0 || !is_as_stopped))
        wait_at_least(replication, count > 0 ? LONG_WAIT_US : SHORT_WAIT_US);
    else
        clock_settle(&replication->clock);
}

/* Holding links */

static bool has_reported(const struct link *link)
{
    return (link->state == LINK_HELD || link_is_lapse_replica(link)) && !link->donating &&
           !link->hello.awaits_replicas;
}

static size_t count_expected(const struct recovery *recovery, uint64_t address)
{
    size_t count = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&recovery->expected, uint64_t); i++)
        count += BUFFER_ITEMS(&recovery->expected, uint64_t)[i] == address;
    return count;
}

static bool all_have_reported(const struct replication *replication)
{
    const struct recovery *recovery = &replication->recovery;
    for (size_t i = 0; i < BUFFER_COUNT(&recovery->expected, uint64_t); i++) {
        uint64_t address = BUFFER_ITEMS(&recovery->expected, uint64_t)[i];
        size_t count = 0;
        const struct link *link;
        TAILQ_FOREACH (link, &replication->links, in_replication)
            count += has_reported(link) &&
                     (address == ANY_REPLICA ? link->hello.returning
                                             : address_hash(&link->address) == address);
        if (count < count_expected(recovery, address))
            return false;
    }
    return recovery->expected.len > 0;
}

/* Whether it has the time of this node's data from before the restart. */
static bool can_tell_time(const struct link *link)
{
    const struct replication *replication = link->replication;
    const struct hello *hello = &link->hello;
    return replication->recovery.open && !replication->clock.is_sampled && hello->knows_time &&
           hello->returning && hello->followed_id != replication->node_id &&
           history_has_writes(&replication->history) &&
           history_is_related(&replication->history, &hello->history);
}

/* The next Hello says what there is to say. */
static void say_hello_again(struct replication *replication)
{
    struct link *stream = replication->upstream.stream;
    if (stream != NULL && stream->hello_sent && !stream->is_foreign) {
        link_close(stream);
        replication->upstream.dial_at_us = 0;
    }
}

static bool holds_in_a_chain(struct link *link)
{
    struct replication *replication = link->replication;
    if (replication->incoming.state != INCOMING_NONE || replication->upstream.is_foreign ||
        replication->handover.state != HANDOVER_NONE || link->is_offered)
        return false;
    if (!offer_is_ahead(link))
        return replication->recovery.asks_below;
    say_hello_again(replication);
    return true;
}

bool recovery_holds(struct link *link)
{
    struct replication *replication = link->replication;
    const struct recovery *recovery = &replication->recovery;
    if (recovery->pulling)
        return true;
    if (replication->replica)
        return !replication->leases.is_on && holds_in_a_chain(link);
    /* It is not given data or a time that may be about to change. A new cluster has neither. */
    if (recovery->waiting)
        return recovery->expected.len > 0 || history_has_writes(&replication->history) ||
               history_has_writes(&link->hello.history) || offer_is_ahead(link);
    if (offer_is_ahead(link))
        wait_at_least(replication, SHORT_WAIT_US);
    else if (can_tell_time(link) && link->time_asked_at_us == 0)
        wait_at_least(replication, 0);
    return recovery->waiting;
}

void recovery_expect(const struct link *probe)
{
    struct replication *replication = probe->replication;
    if (!replication->replica && replication->recovery.waiting && offer_is_ahead(probe))
        wait_at_least(replication, SHORT_WAIT_US);
}

void recovery_admit_held_links(struct replication *replication)
{
    struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication) {
        if (link->state == LINK_HELD && !link->donating)
            primary_admit(link);
    }
}

/* The time */

void recovery_take_time(struct link *link, struct clock_probe answer)
{
    struct replication *replication = link->replication;
    if (link->time_asked_at_us == answer.asked_us && replication->recovery.waiting &&
        !replication->recovery.pulling)
        clock_take(&replication->clock, answer, true);
    link->time_asked_at_us = NEVER;
    replication->wake_at_us = monotonic_us(replication);
}

static bool awaits_time(struct replication *replication)
{
    bool awaits = false;
    struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication) {
        if (link->state != LINK_HELD || link->time_asked_at_us == NEVER)
            continue;
        if (link->time_asked_at_us == 0 && can_tell_time(link)) {
            link->time_asked_at_us = monotonic_us(replication);
            link_send(link, &(struct frame){FRAME_PROBE, .probe.asked_us = link->time_asked_at_us});
        }
        awaits |= link->time_asked_at_us != 0 &&
                  !replication_is_due(replication, link->time_asked_at_us + ANSWER_WAIT_US);
    }
    return awaits;
}

/* Fetching data */

static void start_pulling(struct link *source)
{
    struct replication *replication = source->replication;
    replication_log(replication, true,
                    "Replica %s:%d has all the writes of this node, and later changes: recovering "
                    "from it",
                    ADDRESS_FORMAT(source->address));
    replication_seal(replication);
    primary_drop_replicas(replication, "this node is recovering its data");
    replication->recovery.pulling = replication->logging = true;
    replication->recovery.wanted = offer_of(&source->hello).history.written;
    replication->upstream.stream = source;
    source->state = LINK_ASKING;
    source->heard_at_us = monotonic_us(replication);
    struct frame hello = replica_hello(replication);
    link_send(source, &hello);
    replication_notify(replication, REPLICATION_ROLE_CHANGED);
}

static bool has_wanted_write(const struct replication *replication)
{
    return replication->whole && history_has_write(&replication->history, replication->log.end,
                                                   replication->recovery.wanted);
}

static void stop_pulling(struct replication *replication)
{
    bool has_recovered = has_wanted_write(replication);
    replica_disconnect(replication);
    replication->recovery.pulling = false;
    if (has_recovered) {
        replication_log(replication, true, "Recovered from a replica, up to offset %" PRIu64,
                        replication->log.end);
        replication->stats.recoveries++;
        replication->recovery.wanted = (struct position){0};
        replication->upstream.dial_at_us = 0;
    }
    if (!replication->replica) {
        if (replication->whole)
            replication_lead(replication);
        /* It may be back in a moment. */
        wait_at_least(replication, has_recovered ? 0 : LOST_SOURCE_WAIT_US);
        return;
    }
    struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication) {
        if (link->donating && link->state == LINK_HELD && has_recovered)
            primary_serve(link);
        else if (link->donating)
            link_drop(link, "the replica that has the data was lost");
    }
    replication_notify(replication, REPLICATION_ROLE_CHANGED);
}

/* A primary with no other source waits for this one: to give it up would be to lose its writes. */
static bool can_do_without(const struct replication *replication)
{
    return replication->replica || has_wanted_write(replication) ||
           offer_choose(replication) != NULL;
}

static void continue_pulling(struct replication *replication)
{
    struct link *source = replication->upstream.stream;
    if (replication->incoming.state > INCOMING_ARRIVING)
        return;
    if (source != NULL && link_has_stalled(source) && can_do_without(replication)) {
        link_drop(source, "it has stalled");
        stop_pulling(replication);
    } else if (source == NULL || (source->state == LINK_FOLLOWING &&
                                  replication->log.end >= offer_of(&source->hello).offset)) {
        stop_pulling(replication);
    }
}

/* On a primary */

static void stop_waiting(struct replication *replication)
{
    replication->recovery.waiting = false;
    replication->recovery.wanted = (struct position){0};
    buffer_free(&replication->recovery.expected);
    clock_settle(&replication->clock);
    replication_notify(replication, REPLICATION_ROLE_CHANGED);
    recovery_admit_held_links(replication);
}

static bool has_heard_enough(const struct replication *replication, const struct link *best)
{
    if (replication->recovery.wanted.term_id == 0)
        return all_have_reported(replication);
    struct offer offer = best != NULL ? offer_of(&best->hello) : (struct offer){0};
    return history_has_write(&offer.history, offer.offset, replication->recovery.wanted);
}

static void decide(struct replication *replication)
{
    struct recovery *recovery = &replication->recovery;
    struct link *best = offer_choose(replication);
    if (!has_heard_enough(replication, best) &&
        !replication_is_due(replication, recovery->decide_at_us))
        return;
    /* Those that have not come by now are not waited for again. */
    recovery->decide_at_us = monotonic_us(replication);
    if (best != NULL && replication_is_due(replication, replication->upstream.dial_at_us))
        start_pulling(best);
    else if (best == NULL && replication->whole && !awaits_time(replication) &&
             replication_is_due(replication, recovery->serve_from_us))
        stop_waiting(replication);
}

/* On a replica */

void recovery_offer(struct replication *replication, struct hello *hello)
{
    if (replication->leases.is_on)
        return;
    hello->awaits_replicas = replication->recovery.asks_below;
    const struct link *best = offer_choose(replication);
    if (best == NULL)
        return;
    struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication)
        link->is_offered = link->state == LINK_HELD;
    struct lineage sources = best->hello.sources;
    sources.count--;
    replica_describe_sources(replication, &sources, hello);
    hello->offer = offer_of(&best->hello);
    hello->followed_id = 0;
    hello->followed_ago_us =
        best->hello.followed_ago_us + monotonic_us(replication) - best->created_at_us;
}

bool recovery_donate(struct link *link, const struct hello *hello)
{
    struct replication *replication = link->replication;
    struct link *source = offer_choose(replication);
    if (!replication->replica || replication->recovery.pulling ||
        (source == NULL && !replica_hello(replication).hello.returning))
        return false;
    replication_log(replication, true,
                    "The primary %s:%d has restarted behind this node, and recovers from it",
                    ADDRESS_FORMAT(link->address));
    replication->upstream.stream = NULL;
    if (replication->upstream.probe != NULL)
        link_close(replication->upstream.probe);
    link->hello = *hello;
    link->hello_at_us = monotonic_us(replication);
    link->donating = true;
    link->state = LINK_HELD;
    if (source != NULL)
        start_pulling(source);
    else
        primary_serve(link);
    return true;
}

void recovery_decline(struct replication *replication)
{
    if (replication->recovery.pulling)
        return;
    replication->recovery.asks_below = false;
    buffer_free(&replication->recovery.expected);
    recovery_admit_held_links(replication);
}

static void continue_asking_below(struct replication *replication)
{
    struct recovery *recovery = &replication->recovery;
    if (!all_have_reported(replication) && !replication_is_due(replication, recovery->decide_at_us))
        return;
    recovery->asks_below = false;
    buffer_free(&recovery->expected);
    say_hello_again(replication);
}

void recovery_tick(struct replication *replication)
{
    const struct recovery *recovery = &replication->recovery;
    if (recovery->pulling)
        continue_pulling(replication);
    if (recovery->waiting && !recovery->pulling)
        decide(replication);
    if (recovery->asks_below && !recovery->pulling)
        continue_asking_below(replication);
}

void recovery_cancel(struct replication *replication)
{
    if (replication->recovery.pulling)
        replica_disconnect(replication);
    buffer_free(&replication->recovery.expected);
    replication->recovery = (struct recovery){0};
    clock_settle(&replication->clock);
    struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication) {
        if (link->state == LINK_HELD)
            link_drop(link, "this node has a new role");
    }
}
