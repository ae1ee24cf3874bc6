#include "node/migration/feeder.h"

#include "node/store/keyspace/slot_state.h"
#include "node/sync/sync.h"

#include <inttypes.h>

enum {
    CONSUMERS_MAX = 256,
    FLUSH_BYTES = 128 << 10,
};

static struct replication *replication_of(const struct redis_feeder *feeder)
{
    return &feeder->sync->replication;
}

static int64_t now_us(const struct redis_feeder *feeder)
{
    return replication_of(feeder)->clock.read.monotonic_us;
}

/* The stream */

static void bound_stream(struct redis_feeder *feeder)
{
    struct consumer *consumer;
    TAILQ_FOREACH (consumer, &feeder->consumers, in_feeder)
        consumer_drop_if_behind(consumer);
    change_log_trim(&feeder->commands.log, replication_of(feeder)->settings.backlog_bytes);
}

/* Keys that arrive come with the next full sync. Those that have left go as they are swept. */
static bool is_withheld(const struct store *store, const struct change *change)
{
    return change->kind == CHANGE_SLOTS ||
           (store->has_frozen_slots && change->kind <= CHANGE_COPY &&
            slot_set_has(&store_slot_state(store)->arriving.slots, slot_of_key(change->key)));
}

static void translate(void *context, const struct change *change)
{
    struct redis_feeder *feeder = context;
    if (is_withheld(feeder->sync->store, change))
        return;
    translator_add(&feeder->commands.translator, change);
    /* One script can change any amount before the next tick. */
    if (translator_size(&feeder->commands.translator) >= FLUSH_BYTES) {
        command_log_flush(&feeder->commands);
        bound_stream(feeder);
    }
}

static void open_stream(struct redis_feeder *feeder)
{
    struct store *store = feeder->sync->store;
    command_log_open(&feeder->commands, store, replication_of(feeder));
    store_observe(store, &feeder->observer);
    store->is_translated = true;
    feeder->left_offset = feeder->asked_offset = 0;
    feeder->warned_count = 0;
    feeder->has_seen_lapse_replica = false;
}

static void close_stream(struct redis_feeder *feeder)
{
    store_unobserve(feeder->sync->store, &feeder->observer);
    feeder->sync->store->is_translated = false;
    command_log_close(&feeder->commands);
}

static void seal_stream(struct redis_feeder *feeder)
{
    const struct replication *replication = replication_of(feeder);
    const char *fault = replication->whole ? command_log_fault(&feeder->commands)
                                           : "this node needs a full copy itself";
    if (fault == NULL) {
        command_log_seal(&feeder->commands, replication_offset(replication));
        return;
    }
    struct consumer *consumer;
    TAILQ_FOREACH (consumer, &feeder->consumers, in_feeder) {
        if (consumer->link != NULL && consumer_wants_stream(consumer))
            link_drop(consumer->link, "%s", fault);
        consumer->sent_offset = 0;
    }
    close_stream(feeder);
}

static bool may_be_resumed(struct redis_feeder *feeder)
{
    int ttl_seconds = feeder->sync->config->repl_backlog_ttl_seconds;
    return feeder->left_offset > 0 && feeder->left_offset >= feeder->commands.log.start &&
           (ttl_seconds == 0 ||
            !replication_is_due(replication_of(feeder),
                                feeder->left_at_us + ttl_seconds * US_PER_SECOND));
}

static void log_warnings(struct redis_feeder *feeder)
{
    const struct buffer *warnings = &feeder->commands.translator.translation.warnings;
    while (feeder->warned_count < BUFFER_COUNT(warnings, const char *))
        log_warning(feeder->log, "%s",
                    BUFFER_ITEMS(warnings, const char *)[feeder->warned_count++]);
}

/* Consumers */

/* NULL if it can go on from where it is. */
static const char *reason_for_full_sync(const struct redis_feeder *feeder,
                                        const struct consumer *consumer)
{
    const struct command_log *commands = &feeder->commands;
    const struct redis_position *position = &consumer->position;
    if (!consumer_wants_stream(consumer))
        return "it asks for a backup";
    if (position->id[0] == '\0')
        return "it has no data";
    if (strcmp(position->id, commands->id) != 0)
        return "its data has another history";
    if (position->offset > commands->log.end)
        return "it has writes that this node lacks";
    return position->offset < commands->log.start ? "it is further behind than repl-backlog-size"
                                                  : NULL;
}

static void answer(struct redis_feeder *feeder, struct consumer *consumer)
{
    struct command_log *commands = &feeder->commands;
    struct replication_stats *stats = &replication_of(feeder)->stats;
    const struct address *address = &consumer->link->address;
    const struct recovery *recovery = &replication_of(feeder)->recovery;
    if (recovery->pulling)
        link_drop(consumer->link, "this node is recovering its data from a replica");
    /* As a read does, it waits until it is clear whose data stands. */
    if (recovery->pulling || recovery->waiting)
        return;
    const char *reason = reason_for_full_sync(feeder, consumer);
    if (consumer_wants_stream(consumer)) {
        if (!commands->is_open)
            open_stream(feeder);
        commands->translator.translation.may_lack_field_ttls |=
            !consumer->introduction.has_field_ttls;
    }
    if (reason != NULL) {
        stats->full_syncs++;
        stats->partial_syncs_refused += consumer->position.id[0] != '\0';
        log_notice(feeder->log, "Full sync to Redis at %s:%d: %s", ADDRESS_FORMAT(*address),
                   reason);
        consumer->phase = CONSUMER_WAITING;
        return;
    }
    stats->partial_syncs++;
    log_notice(feeder->log, "Partial resync to Redis at %s:%d: %" PRIu64 " bytes to send",
               ADDRESS_FORMAT(*address), commands->log.end - consumer->position.offset);
    if (consumer->introduction.takes_new_id)
        consumer_say(consumer, "+CONTINUE %s", commands->id);
    else
        consumer_say(consumer, "+CONTINUE");
    consumer_follow(consumer, commands, consumer->position.offset);
}

static void send_signals(struct redis_feeder *feeder)
{
    struct replication *replication = replication_of(feeder);
    struct command_log *commands = &feeder->commands;
    bool has_followers = false;
    bool wants_acks = false;
    struct consumer *consumer;
    TAILQ_FOREACH (consumer, &feeder->consumers, in_feeder) {
        if (consumer->phase != CONSUMER_FOLLOWING)
            continue;
        const struct link *link = consumer->link;
        has_followers = true;
        wants_acks |= consumer->protocol.is_ack_wanted && consumer->has_offsets &&
                      (!link->ack.whole || (link->ack.offset < replication_offset(replication) &&
                                            feeder->asked_offset != commands->log.end));
        consumer->protocol.is_ack_wanted = false;
    }
    int64_t period_us = feeder->sync->config->repl_ping_period_seconds * US_PER_SECOND;
    if (!has_followers) {
        feeder->pinged_at_us = NEVER;
    } else if (feeder->pinged_at_us == NEVER) {
        feeder->pinged_at_us = now_us(feeder);
    } else if (feeder->pinged_at_us + period_us <= now_us(feeder)) {
        command_log_add(commands, &SLICE("PING"), 1);
        feeder->pinged_at_us = now_us(feeder);
    }
    if (has_followers)
        replication_is_due(replication, feeder->pinged_at_us + period_us);
    if (wants_acks) {
        command_log_add(commands, (struct slice[]){SLICE("REPLCONF"), SLICE("GETACK"), SLICE("*")},
                        3);
        feeder->asked_offset = commands->log.end;
    }
}

/* Returns whether any who are left want the stream. */
static bool forget_the_lost(struct redis_feeder *feeder)
{
    bool is_wanted = false;
    for (struct consumer *each = TAILQ_FIRST(&feeder->consumers), *next; each; each = next) {
        next = TAILQ_NEXT(each, in_feeder);
        if (each->phase != CONSUMER_LOST) {
            is_wanted |= consumer_wants_stream(each);
            continue;
        }
        if (each->sent_offset > 0)
            feeder->left_at_us = now_us(feeder);
        if (each->sent_offset > feeder->left_offset)
            feeder->left_offset = each->sent_offset;
        transfers_leave(&feeder->transfers, each);
        TAILQ_REMOVE(&feeder->consumers, each, in_feeder);
        feeder->consumer_count--;
        consumer_destroy(each);
    }
    return is_wanted;
}

void redis_feeder_tick(struct redis_feeder *feeder)
{
    if (feeder->consumer_count == 0 && !feeder->commands.is_open)
        return;
    replication_seal(replication_of(feeder));
    if (feeder->commands.is_open)
        seal_stream(feeder);
    struct consumer *consumer;
    TAILQ_FOREACH (consumer, &feeder->consumers, in_feeder) {
        if (consumer->phase == CONSUMER_ASKING)
            answer(feeder, consumer);
        if (consumer->phase == CONSUMER_FOLLOWING)
            consumer_review(consumer, &feeder->commands);
    }
    transfers_serve(&feeder->transfers);
    if (feeder->commands.is_open) {
        feeder->has_seen_lapse_replica |=
            replication_count_lapse_replicas(replication_of(feeder)) > 0;
        log_warnings(feeder);
        send_signals(feeder);
        bound_stream(feeder);
    }
    if (!forget_the_lost(feeder) && feeder->commands.is_open && !may_be_resumed(feeder))
        close_stream(feeder);
}

const char *redis_feeder_refusal(const struct redis_feeder *feeder,
                                 const struct introduction *introduction)
{
    const struct replication *replication = replication_of(feeder);
    if (replication->recovery.pulling)
        return ERR_RECOVERING;
    if (replication->replica && !replication_upstream_is(replication, LINK_FOLLOWING))
        return "NOMASTERLINK Can't SYNC while not connected with my master";
    if (introduction->wants_only_functions && !introduction->wants_only_rdb)
        return "ERR Filtered replicas must also set rdb-only";
    if (feeder->consumer_count == CONSUMERS_MAX)
        return "ERR Too many connections have sent SYNC or PSYNC";
    return NULL;
}

struct link *redis_feeder_accept(struct redis_feeder *feeder,
                                 const struct introduction *introduction,
                                 const struct redis_position *position)
{
    struct consumer *consumer = consumer_create(replication_of(feeder), introduction, position);
    TAILQ_INSERT_TAIL(&feeder->consumers, consumer, in_feeder);
    feeder->consumer_count++;
    return consumer->link;
}

void redis_feeder_init(struct redis_feeder *feeder, struct sync *sync, struct rdb_maker *maker,
                       const struct log *log)
{
    *feeder = (struct redis_feeder){
        .sync = sync,
        .log = log,
        .observer = {.on_change = translate, .context = feeder},
        .pinged_at_us = NEVER,
    };
    TAILQ_INIT(&feeder->consumers);
    transfers_init(&feeder->transfers, &feeder->consumers, &feeder->commands, maker, log);
}

void redis_feeder_free(struct redis_feeder *feeder)
{
    struct consumer *consumer;
    TAILQ_FOREACH (consumer, &feeder->consumers, in_feeder) {
        if (consumer->link != NULL)
            link_drop(consumer->link, "this node is stopping");
    }
    forget_the_lost(feeder);
    if (feeder->commands.is_open)
        close_stream(feeder);
}
