#include "node/engine/state/fresh_reads.h"

#include "node/clients/tracking/tracking.h"

#include <inttypes.h>
#include <sys/param.h>

static bool is_answered(const struct engine *engine, uint64_t question)
{
    return question <= engine->fresh_reads.answered &&
           question <= engine->sync.replication.questions.answered;
}

/* The data is the primary's as of the last time stamp in the stream, which is later than the
 * question. By this node's own bound on the time, keys that the primary still has would be hidden.
 */
static enum verdict run_at_primarys_time(struct engine *engine)
{
    const struct replication *replication = &engine->sync.replication;
    if (!replication->settings.own_clock)
        engine->store->now_ms = replication->clock.applied.time_us / US_PER_MS;
    engine->fresh_reads.stats.served++;
    return VERDICT_RUN;
}

void fresh_reads_forget(struct engine *engine, struct client *client)
{
    if (!client->ticket.is_held)
        return;
    client->ticket.is_held = false;
    TAILQ_REMOVE(&engine->fresh_reads.held, client, in_held_reads);
    engine->fresh_reads.held_count--;
}

static enum verdict hold(struct engine *engine, struct client *client)
{
    uint64_t received_len = atomic_load_explicit(&client->received_len, memory_order_relaxed);
    fresh_reads_forget(engine, client);
    client->ticket = (struct read_ticket){
        .covered_len = MAX(received_len, client_input_position(client)),
        .question = replication_ask(&engine->sync.replication),
        .taken_at_us = engine->state.now_us,
        .is_held = true,
    };
    TAILQ_INSERT_TAIL(&engine->fresh_reads.held, client, in_held_reads);
    engine->fresh_reads.held_count++;
    return VERDICT_PARK;
}

/* It had its answer before it blocked, which is good for as long as that link lasts. */
static enum verdict admit_resumed(struct engine *engine, const struct read_ticket *ticket)
{
    if (is_answered(engine, MAX(ticket->question, 1)))
        return run_at_primarys_time(engine);
    replication_ask(&engine->sync.replication);
    return VERDICT_PARK;
}

enum verdict fresh_reads_admit(struct call *call)
{
    struct engine *engine = call->engine;
    struct client *client = call->client;
    const struct read_ticket *ticket = &client->ticket;
    if (call->is_repeat)
        return admit_resumed(engine, ticket);
    if (client_input_position(client) > ticket->covered_len)
        return hold(engine, client);
    if (is_answered(engine, ticket->question))
        return run_at_primarys_time(engine);
    if (!ticket->has_timed_out)
        return ticket->is_held ? VERDICT_PARK : hold(engine, client);
    engine->fresh_reads.stats.timed_out++;
    reply_errorf(call->reply,
                 "MASTERDOWN replica-reads is fresh, and the primary did not answer within "
                 "replica-wait-ms (%" PRId64 ")",
                 engine->config->replica_wait_ms);
    return VERDICT_REFUSE;
}

static void take_answer(struct engine *engine)
{
    engine->fresh_reads.answered = engine->sync.replication.questions.answered;
    /* The invalidations that were gathered go out before the reads that they concern. */
    tracking_end_turn(engine->tracking);
    engine->clients.has_unparked |= engine->blocking.has_parked;
}

void fresh_reads_review(struct engine *engine)
{
    struct replication *replication = &engine->sync.replication;
    if (engine->fresh_reads.answered != replication->questions.answered)
        take_answer(engine);
    struct client *client;
    while ((client = TAILQ_FIRST(&engine->fresh_reads.held)) != NULL) {
        struct read_ticket *ticket = &client->ticket;
        if (engine->state.reads_are_fresh && !is_answered(engine, ticket->question)) {
            int64_t wait_us = sync_duration_us(engine->config->replica_wait_ms, US_PER_MS);
            if (!replication_is_due(replication, ticket->taken_at_us + wait_us))
                return;
            ticket->has_timed_out = true;
        }
        fresh_reads_forget(engine, client);
        client_unpark(client);
    }
}
