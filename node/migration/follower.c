#include "node/migration/follower.h"

#include "node/migration/probe.h"
#include "node/persist/redis/replay.h"
#include "node/persist/redis/snapshot.h"
#include "proto/memory.h"
#include "proto/number.h"

#include <sys/param.h>

enum {
    LINE_BYTES_MAX = 4096,
    END_MARK_LEN = 40,
};
/* A full sync costs the primary a fork, so a fault that comes back is retried ever more rarely. */
#define PAUSE_MIN_US US_PER_SECOND
#define PAUSE_MAX_US (64 * US_PER_SECOND)
#define FAULT_FORGOTTEN_US (10 * PAUSE_MAX_US)

enum phase {
    INTRODUCING,
    AWAITING_VERDICT,
    AWAITING_SNAPSHOT,
    IN_SNAPSHOT,
    AFTER_SNAPSHOT,
    IN_STREAM,
};

struct redis_follower {
    struct foreign_protocol protocol;
    struct sync *sync;
    const struct log *log;
    struct redis_probe probe;
    struct redis_replay *replay;

    /* The data is Redis's at `applied` while the node's own stream stands where it was left. */
    struct redis_position applied;
    uint64_t left_term_id;
    uint64_t left_offset;

    enum phase phase;
    size_t replies_left;
    struct redis_position incoming;
    struct redis_snapshot snapshot;
    struct redis_snapshot trial; /* if it has a store */
    uint64_t snapshot_len;       /* unless it ends with a mark */
    bool has_end_mark;
    char end_mark[END_MARK_LEN];

    int64_t pause_us;
    int64_t fault_at_us;
};

static struct redis_follower *follower_of(struct foreign_protocol *protocol)
{
    return CONTAINER_OF(protocol, struct redis_follower, protocol);
}

static bool take_prefix(struct slice *text, struct slice prefix)
{
    bool has_prefix = text->len >= prefix.len && memcmp(text->data, prefix.data, prefix.len) == 0;
    if (has_prefix)
        *text = slice_after(*text, prefix.len);
    return has_prefix;
}

static void fail(struct redis_follower *follower, struct link *link, struct slice reason)
{
    int64_t now_us = link->replication->clock.read.monotonic_us;
    if (now_us - follower->fault_at_us > FAULT_FORGOTTEN_US)
        follower->pause_us = 0;
    follower->fault_at_us = now_us;
    follower->pause_us = MIN(MAX(2 * follower->pause_us, PAUSE_MIN_US), PAUSE_MAX_US);
    relay_give_up(link, reason, follower->pause_us);
}

static void send_setting(struct link *link, struct slice name, struct slice value)
{
    link_send_command(link, (struct slice[]){SLICE("REPLCONF"), name, value}, 3);
}

/* The stream */

static void acknowledge(struct redis_follower *follower, struct link *link)
{
    char room[NUMBER_TEXT_MAX];
    send_setting(link, SLICE("ACK"), number_format_unsigned(room, follower->applied.offset));
    follower->replay->wants_ack = false;
}

static void note_progress(struct redis_follower *follower)
{
    struct replication *replication = &follower->sync->replication;
    replication_seal(replication);
    follower->left_term_id = history_last(&replication->history).id;
    follower->left_offset = replication->log.end;
    replication->upstream.foreign_offset = follower->applied.offset;
    redis_probe_note_applied(&follower->probe, replication, follower->applied.offset);
}

static bool can_resume(const struct redis_follower *follower)
{
    const struct replication *replication = &follower->sync->replication;
    return replication->whole && history_last(&replication->history).id == follower->left_term_id &&
           replication_offset(replication) == follower->left_offset;
}

/* The link is NULL if it was lost while a whole snapshot waited to be put in place. */
static void start_stream(struct redis_follower *follower, struct link *link)
{
    struct sync *sync = follower->sync;
    if (follower->replay == NULL)
        follower->replay = redis_replay_create(sync->store, sync->config, follower->log);
    redis_replay_drop_rest(follower->replay);
    follower->applied = follower->incoming;
    note_progress(follower);
    if (link == NULL)
        return;
    follower->phase = IN_STREAM;
    acknowledge(follower, link);
}

static void record(void *replication, const struct change *change)
{
    relay_record(replication, change);
}

static size_t read_stream(struct redis_follower *follower, struct link *link, struct slice bytes)
{
    struct sync *sync = follower->sync;
    struct store_observer recorder = {.on_change = record, .context = &sync->replication};
    struct slice rest = bytes;
    store_observe(sync->store, &recorder);
    sync->applying = true;
    enum rdb_status status = redis_replay_run(follower->replay, &rest);
    sync->applying = false;
    store_unobserve(sync->store, &recorder);
    if (status == RDB_BAD) {
        fail(follower, link, buffer_slice(&follower->replay->problem));
        /* First this, so that no replica gets a part of a transaction. */
        replication_forget_data(&sync->replication);
        replication_seal(&sync->replication);
        return 0;
    }
    follower->applied.offset += bytes.len - rest.len;
    note_progress(follower);
    if (follower->replay->wants_ack)
        acknowledge(follower, link);
    return bytes.len - rest.len;
}

/* The snapshot */

static size_t finish_snapshot(struct redis_follower *follower, struct link *link,
                              struct slice bytes)
{
    size_t mark_len = follower->has_end_mark ? END_MARK_LEN : 0;
    if (bytes.len < mark_len)
        return 0;
    if (follower->has_end_mark
            ? memcmp(bytes.data, follower->end_mark, mark_len) != 0
            : link->replication->incoming.received_bytes != follower->snapshot_len) {
        fail(follower, link, SLICE("its snapshot does not end where it said"));
        return 0;
    }
    relay_end_load(link);
    return mark_len;
}

/* The old data goes before a spill is loaded, so a snapshot that may spill is tried as it comes. */
static void open_trial(struct redis_follower *follower)
{
    struct sync *sync = follower->sync;
    if (sync->config->maxmemory.bytes == 0 || sync->replication.incoming.old_key_count == 0)
        return;
    redis_snapshot_open(&follower->trial, store_create_staging(sync->store));
    follower->trial.is_trial = true;
}

static void close_trial(struct redis_follower *follower)
{
    redis_snapshot_close(&follower->trial);
    if (follower->trial.store != NULL)
        store_destroy(follower->trial.store);
    follower->trial.store = NULL;
}

static size_t read_snapshot(struct redis_follower *follower, struct link *link, struct slice bytes)
{
    struct incoming *incoming = &link->replication->incoming;
    struct redis_snapshot *snapshot =
        follower->trial.store != NULL ? &follower->trial : &follower->snapshot;
    struct slice rest = bytes;
    enum rdb_status status = redis_snapshot_read(snapshot, &rest);
    size_t taken_len = bytes.len - rest.len;
    incoming->received_bytes += taken_len;
    if (snapshot->is_trial && status != RDB_BAD && taken_len > 0) {
        snapshot = &follower->snapshot;
        if (relay_spills(link))
            buffer_append(&incoming->spilled, (struct slice){bytes.data, taken_len});
        else
            status = redis_snapshot_read(snapshot, &bytes);
    }
    if (status == RDB_BAD) {
        struct buffer reason = {0};
        redis_snapshot_explain(snapshot, &reason);
        fail(follower, link, buffer_slice(&reason));
        buffer_free(&reason);
        return 0;
    }
    if (status == RDB_INCOMPLETE)
        return taken_len;
    follower->phase = AFTER_SNAPSHOT;
    return taken_len + finish_snapshot(follower, link, rest);
}

/* The handshake */

static void introduce(struct redis_follower *follower, struct link *link)
{
    const struct replication_settings *settings = &link->replication->settings;
    char room[NUMBER_TEXT_MAX];
    const struct slice pairs[][2] = {
        {SLICE("listening-port"), number_format_integer(room, settings->announced_port)},
        {SLICE("ip-address"), slice_of(settings->announced_host)},
        {SLICE("capa"), SLICE("eof")},
        {SLICE("capa"), SLICE("psync2")},
        /* Valkey sends the deadlines of fields only to a version that has them. */
        {SLICE("version"), SLICE("9.0.0")},
    };
    follower->phase = INTRODUCING;
    follower->replies_left = 0;
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (pairs[i][1].len > 0)
            send_setting(link, pairs[i][0], pairs[i][1]);
        follower->replies_left += pairs[i][1].len > 0;
    }
}

static void ask_for_stream(struct redis_follower *follower, struct link *link)
{
    char room[NUMBER_TEXT_MAX];
    struct slice words[] = {SLICE("PSYNC"), SLICE("?"), SLICE("-1")};
    if (can_resume(follower)) {
        words[1] = slice_of(follower->applied.id);
        words[2] = number_format_unsigned(room, follower->applied.offset + 1);
    }
    link_send_command(link, words, COUNT_OF(words));
    follower->phase = AWAITING_VERDICT;
}

static bool take_id(struct slice *line, struct redis_position *position)
{
    if (!take_prefix(line, SLICE(" ")) || line->len < REDIS_ID_LEN)
        return false;
    memcpy(position->id, line->data, REDIS_ID_LEN);
    *line = slice_after(*line, REDIS_ID_LEN);
    return true;
}

/* `+CONTINUE [id]` or `+FULLRESYNC id offset`. */
static bool take_verdict(struct redis_follower *follower, struct link *link, struct slice line)
{
    struct redis_position *incoming = &follower->incoming;
    *incoming = follower->applied;
    if (take_prefix(&line, SLICE("+CONTINUE"))) {
        if (!can_resume(follower) || (line.len > 0 && !take_id(&line, incoming)))
            return false;
        relay_resume(link);
        start_stream(follower, link);
        return true;
    }
    if (!take_prefix(&line, SLICE("+FULLRESYNC")) || !take_id(&line, incoming) ||
        !take_prefix(&line, SLICE(" ")) || !number_parse_unsigned(line, &incoming->offset))
        return false;
    relay_begin_load(link, can_resume(follower) &&
                               strcmp(incoming->id, follower->applied.id) == 0 &&
                               incoming->offset >= follower->applied.offset);
    redis_snapshot_open(&follower->snapshot, follower->sync->staging);
    open_trial(follower);
    follower->phase = AWAITING_SNAPSHOT;
    return true;
}

/* `$length`, or `$EOF:mark` from a primary that sends without writing a file. */
static bool take_snapshot_header(struct redis_follower *follower, struct slice line)
{
    follower->phase = IN_SNAPSHOT;
    follower->has_end_mark = take_prefix(&line, SLICE("$EOF:"));
    if (!follower->has_end_mark)
        return take_prefix(&line, SLICE("$")) &&
               number_parse_unsigned(line, &follower->snapshot_len);
    memcpy(follower->end_mark, line.data, MIN(line.len, END_MARK_LEN));
    return line.len == END_MARK_LEN;
}

static size_t read_handshake(struct redis_follower *follower, struct link *link, struct slice bytes)
{
    struct slice line;
    /* These keep the link alive while the primary saves. */
    if (bytes.data[0] == '\n')
        return 1;
    if (!redis_line(bytes, &line)) {
        if (bytes.len > LINE_BYTES_MAX)
            fail(follower, link, SLICE("it does not answer as Redis does"));
        return 0;
    }
    size_t len = line.len + 2;
    if (follower->phase == INTRODUCING) {
        /* No version knows every setting, and what else is wrong shows in PSYNC's reply. */
        if (--follower->replies_left == 0)
            ask_for_stream(follower, link);
    } else if (take_prefix(&line, SLICE("-NOAUTH"))) {
        relay_give_up(link, SLICE("it needs a password: set masterauth"), PAUSE_MIN_US);
    } else if (take_prefix(&line, SLICE("-"))) {
        relay_give_up(link, line, PAUSE_MIN_US);
    } else if (!(follower->phase == AWAITING_VERDICT ? take_verdict(follower, link, line)
                                                     : take_snapshot_header(follower, line))) {
        fail(follower, link, SLICE("it does not answer PSYNC as Redis does"));
    }
    return len;
}

/* The protocol */

static void open_link(struct foreign_protocol *protocol, struct link *link)
{
    if (link->state == LINK_PROBING)
        redis_probe_open(&follower_of(protocol)->probe);
    else
        introduce(follower_of(protocol), link);
}

static size_t read_link(struct foreign_protocol *protocol, struct link *link, struct slice bytes)
{
    struct redis_follower *follower = follower_of(protocol);
    if (link->state == LINK_PROBING) {
        size_t len = redis_probe_read(&follower->probe, link, bytes, follower->incoming.id);
        if (follower->phase == IN_STREAM)
            note_progress(follower);
        return len;
    }
    switch (follower->phase) {
    case IN_STREAM:
        return read_stream(follower, link, bytes);
    case IN_SNAPSHOT:
        return read_snapshot(follower, link, bytes);
    case AFTER_SNAPSHOT:
        return finish_snapshot(follower, link, bytes);
    default:
        return read_handshake(follower, link, bytes);
    }
}

static void send_on_link(struct foreign_protocol *protocol, struct link *link)
{
    if (link->state == LINK_PROBING)
        redis_probe_send(&follower_of(protocol)->probe, link);
    else if (link->state == LINK_FOLLOWING)
        acknowledge(follower_of(protocol), link);
    else if (link->state == LINK_LOADING)
        feed_insert(&link->output, SLICE("\n"));
}

static void lose_stream(struct foreign_protocol *protocol)
{
    struct redis_follower *follower = follower_of(protocol);
    follower->phase = INTRODUCING;
    follower->probe.mark_count = 0;
}

static bool load_spilled(struct foreign_protocol *protocol, struct slice *bytes, bool is_last)
{
    struct redis_follower *follower = follower_of(protocol);
    enum rdb_status status = redis_snapshot_read(&follower->snapshot, bytes);
    if (status == RDB_BAD) {
        struct buffer cause = {0};
        redis_snapshot_explain(&follower->snapshot, &cause);
        log_warning(follower->log, "In the primary's snapshot, %s", cause.data);
        buffer_free(&cause);
    }
    return is_last ? status == RDB_OK && bytes->len == 0 : status == RDB_INCOMPLETE;
}

static void close_load(struct foreign_protocol *protocol, bool is_adopted)
{
    struct redis_follower *follower = follower_of(protocol);
    redis_snapshot_close(&follower->snapshot);
    close_trial(follower);
    if (!is_adopted)
        return;
    start_stream(follower, follower->sync->replication.upstream.stream);
    follower->replay->database = follower->snapshot.stream_database;
    follower->replay->is_from_redis_8 = follower->snapshot.is_from_redis_8;
}

struct redis_follower *redis_follower_create(struct sync *sync, const struct log *log)
{
    struct redis_follower *follower = memory_allocate(sizeof *follower);
    *follower = (struct redis_follower){
        .protocol = {open_link, read_link, send_on_link, lose_stream, load_spilled, close_load},
        .sync = sync,
        .log = log};
    sync->replication.foreign = &follower->protocol;
    return follower;
}

void redis_follower_destroy(struct redis_follower *follower)
{
    relay_forget_protocol(&follower->sync->replication);
    redis_replay_destroy(follower->replay);
    redis_probe_free(&follower->probe);
    free(follower);
}
