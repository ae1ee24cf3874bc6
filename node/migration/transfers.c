#include "node/migration/transfers.h"

#include "node/migration/functions_rdb.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

enum {
    /* A file takes its room on the disk until its last reader has gone. */
    FILES_MAX = 2,
    PIECE_BYTES = 128 << 10,
};

#define SIGN_OF_LIFE_US US_PER_SECOND
#define POLL_US (10 * US_PER_MS)
/* For so long a reader may take no piece while another consumer waits for room. */
#define STALL_US (3 * US_PER_SECOND)

static struct sync *sync_of(const struct transfers *transfers)
{
    return transfers->maker->recorder->sync;
}

static int64_t now_us(const struct transfers *transfers)
{
    return sync_of(transfers)->replication.clock.read.monotonic_us;
}

/* For a replica that gives no version, the lowest that has all but the TTLs of fields. */
static enum rdb_version version_for(const struct consumer *consumer)
{
    const struct introduction *introduction = &consumer->introduction;
    if (introduction->is_valkey)
        return introduction->has_field_ttls ? RDB_VERSION_VALKEY : RDB_VERSION_ACTIVE_TIME;
    return introduction->has_field_ttls || introduction->wants_only_rdb ? RDB_VERSION_REDIS_MAX
                                                                        : RDB_VERSION_FUNCTIONS;
}

static void release_file(struct consumer *consumer)
{
    if (consumer->file != NULL)
        rdb_file_release(consumer->file);
    consumer->file = NULL;
}

/* Only a replica comes back by itself, and only one that listens can be told from others. */
static bool is_replica(const struct consumer *consumer)
{
    return consumer->has_offsets && consumer_wants_stream(consumer) &&
           consumer->introduction.address.port != 0;
}

void transfers_leave(struct transfers *transfers, struct consumer *consumer)
{
    const struct address *address = &consumer->introduction.address;
    release_file(consumer);
    if (consumer->has_acknowledged) {
        retries_note_success(&transfers->retries, address);
    } else if (consumer->has_cost_a_file && is_replica(consumer)) {
        int64_t pause_us = retries_note_failure(&transfers->retries, address, now_us(transfers));
        if (pause_us > 0)
            log_warning(transfers->log,
                        "The full sync of %s:%d has failed again: the next waits %" PRId64 " s",
                        ADDRESS_FORMAT(*address), pause_us / US_PER_SECOND);
    }
}

/* Getting a file */

static void pin_stream(struct transfers *transfers, struct consumer *consumer, uint64_t offset)
{
    feed_attach(&consumer->held, &transfers->commands->log, offset);
    if (consumer->has_offsets)
        consumer_say(consumer, "+FULLRESYNC %s %" PRIu64, transfers->commands->id, offset);
}

static void on_moment(void *context, struct rdb_file *file)
{
    struct transfers *transfers = context;
    struct command_log *commands = transfers->commands;
    struct consumer *consumer;
    TAILQ_FOREACH (consumer, transfers->consumers, in_feeder) {
        if (consumer->file != file || consumer->link == NULL || !consumer_wants_stream(consumer))
            continue;
        command_log_seal(commands, file->state.offset);
        translator_forget_database(&commands->translator);
        pin_stream(transfers, consumer, commands->log.end);
    }
}

/* A backup must be of a moment after its request. A replica gets what has changed since. */
static bool join_another(struct transfers *transfers, struct consumer *consumer)
{
    size_t limit_bytes = sync_of(transfers)->replication.settings.hard_limit_bytes;
    const struct consumer *other;
    TAILQ_FOREACH (other, transfers->consumers, in_feeder) {
        if (other->file == NULL || other->file->version_max != version_for(consumer))
            continue;
        bool has_begun = other->file->phase != RDB_FILE_WAITING;
        if (has_begun && (!consumer_wants_stream(consumer) || other->held.log == NULL ||
                          (limit_bytes > 0 && feed_log_bytes(&other->held) > limit_bytes / 2)))
            continue;
        consumer->file = rdb_file_hold(other->file);
        if (has_begun)
            pin_stream(transfers, consumer, other->held.offset);
        return true;
    }
    return false;
}

/* A copy of the functions is in memory, and counts as a file. */
static const void *copy_of(const struct consumer *consumer)
{
    if (consumer->phase == CONSUMER_COPYING && consumer->introduction.wants_only_functions)
        return consumer;
    return consumer->file;
}

static bool has_room(const struct transfers *transfers)
{
    const void *copies[FILES_MAX] = {0};
    size_t count = 0;
    const struct consumer *consumer;
    TAILQ_FOREACH (consumer, transfers->consumers, in_feeder) {
        bool is_new = copy_of(consumer) != NULL;
        for (size_t i = 0; i < count; i++)
            is_new &= copies[i] != copy_of(consumer);
        if (is_new && count < FILES_MAX)
            copies[count++] = copy_of(consumer);
    }
    return count < FILES_MAX;
}

/* Sending it */

static void begin_copy(struct transfers *transfers, struct consumer *consumer, uint64_t size)
{
    consumer_say(consumer, "$%" PRIu64, size);
    consumer->phase = CONSUMER_COPYING;
    consumer->moved_at_us = now_us(transfers);
}

static void send_functions(struct transfers *transfers, struct consumer *consumer)
{
    struct buffer rdb = {0};
    functions_rdb_write(sync_of(transfers)->store, &rdb);
    begin_copy(transfers, consumer, rdb.len);
    feed_insert(&consumer->link->output, buffer_slice(&rdb));
    buffer_free(&rdb);
}

static void send_piece(struct transfers *transfers, struct consumer *consumer)
{
    char piece[PIECE_BYTES];
    const struct rdb_file *file = consumer->file;
    ssize_t len = rdb_file_read(file, piece, MIN(sizeof piece, file->size - consumer->copied_len),
                                consumer->copied_len);
    if (len <= 0) {
        link_drop(consumer->link, "its RDB file cannot be read: %s",
                  len < 0 ? strerror(errno) : "it has been cut short");
        return;
    }
    feed_insert(&consumer->link->output, (struct slice){piece, (size_t)len});
    consumer->moved_at_us = now_us(transfers);
    consumer->copied_len += (size_t)len;
    if (consumer->copied_len < file->size)
        return;
    release_file(consumer);
    if (consumer_wants_stream(consumer))
        consumer_follow(consumer, transfers->commands, consumer->held.offset);
}

static void go_on_copying(struct transfers *transfers, struct consumer *consumer,
                          bool is_in_the_way)
{
    struct link *link = consumer->link;
    struct replication *replication = link->replication;
    if (feed_is_empty(&link->output) && consumer->file != NULL)
        send_piece(transfers, consumer);
    else if (feed_is_empty(&link->output))
        link_drop(link, "its backup has been sent");
    else if (replication_is_due(replication,
                                consumer->moved_at_us + replication->settings.timeout_us))
        link_drop(link, "it took nothing within repl-timeout");
    else if (is_in_the_way && replication_is_due(replication, consumer->moved_at_us + STALL_US))
        link_drop(link, "it has stalled while others wait for a full sync");
}

static void take_whole_file(struct transfers *transfers, struct consumer *consumer)
{
    const struct rdb_file *file = consumer->file;
    const struct introduction *introduction = &consumer->introduction;
    bool is_beyond = !rdb_version_is_read_by(file->version, file->version_max);
    /* Redis 8 does not say which of the later versions it reads. */
    if (is_beyond || (file->version > RDB_VERSION_FIELD_TTLS && !introduction->is_valkey &&
                      consumer_wants_stream(consumer)))
        log_warning(transfers->log,
                    "The data needs RDB version %u, which %s:%d may be too old to load. Hash "
                    "fields with a TTL need Redis 7.4 or Valkey 9, XADD IDMP needs Redis 8.6, and "
                    "XNACK needs Redis 8.8",
                    file->version, ADDRESS_FORMAT(consumer->link->address));
    /* Only Valkey gives its version. So it keeps the data that it has. */
    if (is_beyond && introduction->is_valkey)
        link_drop(consumer->link, "it cannot load the data");
    else
        begin_copy(transfers, consumer, file->size);
}

static void give_up(struct transfers *transfers, struct consumer *consumer)
{
    struct buffer cause = {0};
    rdb_file_describe_error(consumer->file, &cause);
    log_warning(transfers->log, "No RDB file could be made for %s:%d: %s",
                ADDRESS_FORMAT(consumer->link->address), cause.data);
    link_drop(consumer->link, "its full sync has failed");
    buffer_free(&cause);
}

/* False if it lacks room for its file. */
static bool go_on_waiting(struct transfers *transfers, struct consumer *consumer)
{
    struct link *link = consumer->link;
    if (now_us(transfers) - consumer->moved_at_us >= SIGN_OF_LIFE_US &&
        feed_is_empty(&link->output)) {
        feed_insert(&link->output, SLICE("\n"));
        consumer->moved_at_us = now_us(transfers);
    }
    replication_is_due(link->replication, now_us(transfers) + POLL_US);
    if (consumer->file == NULL && is_replica(consumer) &&
        now_us(transfers) <
            retries_next_at_us(&transfers->retries, &consumer->introduction.address))
        return true;
    bool wants_file = !consumer->introduction.wants_only_functions;
    if (consumer->file == NULL && !(wants_file && join_another(transfers, consumer))) {
        if (!has_room(transfers))
            return false;
        if (wants_file)
            consumer->file = rdb_file_request(transfers->maker, version_for(consumer));
    }
    consumer->has_cost_a_file = wants_file;
    if (!wants_file)
        send_functions(transfers, consumer);
    else if (consumer->file->phase == RDB_FILE_WHOLE)
        take_whole_file(transfers, consumer);
    else if (consumer->file->phase == RDB_FILE_FAILED)
        give_up(transfers, consumer);
    return true;
}

void transfers_serve(struct transfers *transfers)
{
    bool is_crowded = false;
    struct consumer *consumer;
    TAILQ_FOREACH (consumer, transfers->consumers, in_feeder) {
        if (consumer->phase == CONSUMER_WAITING)
            is_crowded |= !go_on_waiting(transfers, consumer);
    }
    TAILQ_FOREACH (consumer, transfers->consumers, in_feeder) {
        if (consumer->phase == CONSUMER_COPYING)
            go_on_copying(transfers, consumer, is_crowded);
    }
}

void transfers_init(struct transfers *transfers, struct consumer_list *consumers,
                    struct command_log *commands, struct rdb_maker *maker, const struct log *log)
{
    *transfers = (struct transfers){consumers, commands, maker, .log = log};
    maker->on_moment = on_moment;
    maker->on_moment_context = transfers;
}
