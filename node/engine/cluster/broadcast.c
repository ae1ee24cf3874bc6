#include "node/engine/cluster/broadcast.h"

#include <endian.h>
#include <sys/param.h>
#include <xxhash.h>

enum {
    QUEUE_BYTES_MAX = 64 << 20,
    /* Publishers wait for a shard that is this far behind, as long as it makes progress. */
    BACKLOG_BYTES_MAX = 8 << 20,
    PROGRESS_US = 250 * US_PER_MS,
    /* Each peer's batch is a copy, so they share this much. */
    ALL_BATCHES_BYTES = 8 << 20,
    BATCH_BYTES_MAX = 256 << 10,
    KEPT_BYTES = 64 << 10,
    RETRY_US = 20 * US_PER_MS,
    RETRY_US_MAX = 500 * US_PER_MS,
    LOGGED_FAILURE = 10,
    ARGUMENTS_PER_MESSAGE = 3,
};
#define MESSAGE_AGE_MAX_US (30 * US_PER_SECOND)
#define ORIGIN_AGE_MAX_US (10 * MESSAGE_AGE_MAX_US)

/* Little-endian in the stream and between shards. */
struct tag {
    uint64_t origin;
    uint64_t serial;
    /* How many messages some shard may lack, with this one. 0 in the shards that it is sent to. */
    uint64_t backlog;
};

struct origin {
    uint64_t id;
    uint64_t last_serial;
    int64_t heard_at_us;
};

struct queued_message {
    uint64_t position; /* in all the bytes ever queued */
    int64_t queued_at_us;
};

static struct slice encode_tag(struct broadcast *broadcast, struct tag tag)
{
    uint64_t words[] = {htole64(tag.origin), htole64(tag.serial), htole64(tag.backlog)};
    memcpy(broadcast->tag, words, MESSAGE_TAG_LEN);
    return (struct slice){broadcast->tag, MESSAGE_TAG_LEN};
}

static struct tag decode_tag(struct slice bytes)
{
    uint64_t words[3];
    memcpy(words, bytes.data, MESSAGE_TAG_LEN);
    return (struct tag){le64toh(words[0]), le64toh(words[1]), le64toh(words[2])};
}

static struct slice tag_own_message(void *context)
{
    struct broadcast *broadcast = context;
    return encode_tag(broadcast, (struct tag){broadcast->origin, ++broadcast->last_serial,
                                              broadcast->end - broadcast->first + 1});
}

void broadcast_init(struct broadcast *broadcast, struct engine *engine, struct slot_map *map,
                    uint64_t seed)
{
    *broadcast =
        (struct broadcast){.engine = engine, .map = map, .origin = XXH3_64bits(&seed, sizeof seed)};
    engine->pubsub.tag_message = tag_own_message;
    engine->pubsub.tag_context = broadcast;
}

void broadcast_free(struct broadcast *broadcast)
{
    buffer_free(&broadcast->origins);
    buffer_free(&broadcast->bytes);
    buffer_free(&broadcast->messages);
    buffer_free(&broadcast->peers);
}

/* What has been seen */

static struct origin *origin_of(struct broadcast *broadcast, uint64_t id)
{
    struct origin *origins = BUFFER_ITEMS(&broadcast->origins, struct origin);
    size_t count = BUFFER_COUNT(&broadcast->origins, struct origin);
    if (broadcast->last_origin < count && origins[broadcast->last_origin].id == id)
        return &origins[broadcast->last_origin];
    struct origin *unused = NULL;
    for (size_t i = 0; i < count; i++) {
        if (origins[i].id == id)
            return &origins[broadcast->last_origin = i];
        if (broadcast->engine->state.now_us - origins[i].heard_at_us > ORIGIN_AGE_MAX_US)
            unused = &origins[i];
    }
    if (unused == NULL)
        unused = BUFFER_PUSH(&broadcast->origins, struct origin);
    *unused = (struct origin){.id = id, .heard_at_us = broadcast->engine->state.now_us};
    return unused;
}

/* The queue */

static const struct queued_message *message_at(const struct broadcast *broadcast, uint64_t number)
{
    return &BUFFER_ITEMS(&broadcast->messages, struct queued_message)[number - broadcast->base];
}

static size_t offset_of(const struct broadcast *broadcast, uint64_t number)
{
    return number < broadcast->end
               ? message_at(broadcast, number)->position - broadcast->dropped_len
               : broadcast->bytes.len;
}

static size_t bytes_from(const struct broadcast *broadcast, uint64_t number)
{
    return broadcast->bytes.len - offset_of(broadcast, number);
}

static void drop_before(struct broadcast *broadcast, uint64_t number)
{
    broadcast->first = MAX(broadcast->first, number);
    size_t unused_len = offset_of(broadcast, broadcast->first);
    if (unused_len == 0 || unused_len < broadcast->bytes.len / 2)
        return;
    buffer_drop_front(&broadcast->bytes, unused_len);
    buffer_drop_front(&broadcast->messages,
                      (broadcast->first - broadcast->base) * sizeof(struct queued_message));
    broadcast->dropped_len += unused_len;
    broadcast->base = broadcast->first;
    if (broadcast->bytes.len == 0 && broadcast->bytes.capacity > KEPT_BYTES) {
        buffer_free(&broadcast->bytes);
        buffer_free(&broadcast->messages);
    }
}

static void enqueue(struct broadcast *broadcast, struct tag tag, const struct change *change)
{
    uint64_t first = broadcast->end - MIN(tag.backlog - 1, broadcast->end - broadcast->first);
    while (bytes_from(broadcast, first) > QUEUE_BYTES_MAX)
        first++;
    drop_before(broadcast, first);
    *BUFFER_PUSH(&broadcast->messages, struct queued_message) = (struct queued_message){
        broadcast->dropped_len + broadcast->bytes.len, broadcast->engine->state.now_us};
    broadcast->end++;
    struct reply arguments = {.bytes = broadcast->bytes};
    reply_bulk(&arguments, change->member);
    reply_bulk(&arguments, change->key);
    reply_bulk(&arguments, change->value);
    broadcast->bytes = arguments.bytes;
}

bool broadcast_note(struct broadcast *broadcast, const struct change *change)
{
    const struct engine *engine = broadcast->engine;
    if (change->member.len != MESSAGE_TAG_LEN || !engine->config->cluster_enabled ||
        engine->phase == PHASE_LOADING)
        return true;
    struct tag tag = decode_tag(change->member);
    struct origin *origin = origin_of(broadcast, tag.origin);
    if (tag.serial <= origin->last_serial)
        return false;
    *origin = (struct origin){tag.origin, tag.serial, engine->state.now_us};
    if (tag.backlog > 0)
        enqueue(broadcast, tag, change);
    return true;
}

bool broadcast_receive(struct broadcast *broadcast, const struct slice *argv, size_t argc)
{
    for (size_t i = 0; i < argc; i += ARGUMENTS_PER_MESSAGE) {
        if (argc - i < ARGUMENTS_PER_MESSAGE || argv[i].len != MESSAGE_TAG_LEN)
            return false;
    }
    for (size_t i = 0; i < argc; i += ARGUMENTS_PER_MESSAGE) {
        struct tag tag = decode_tag(argv[i]);
        if (tag.serial <= origin_of(broadcast, tag.origin)->last_serial)
            continue;
        tag.backlog = 0;
        broadcast->received_count++;
        store_emit(broadcast->engine->store, &(struct change){.kind = CHANGE_PUBLISH,
                                                              .key = argv[i + 1],
                                                              .member = encode_tag(broadcast, tag),
                                                              .value = argv[i + 2]});
    }
    return true;
}

/* The other shards */

static bool has_peer(const struct broadcast *broadcast, const struct directory_entry *shard)
{
    for (size_t i = 0; i < broadcast_peer_count(broadcast); i++) {
        if (broadcast_peer_at(broadcast, i)->shard == shard)
            return true;
    }
    return false;
}

static void add_new_peers(struct broadcast *broadcast)
{
    const struct directory *directory = &broadcast->engine->directory;
    for (size_t i = 0; broadcast_peer_count(broadcast) < directory_count(directory); i++) {
        if (!has_peer(broadcast, directory_at(directory, i)))
            *BUFFER_PUSH(&broadcast->peers, struct broadcast_peer) = (struct broadcast_peer){
                .shard = directory_at(directory, i), .next = broadcast->first};
    }
}

static bool is_receiver(const struct broadcast *broadcast, const struct broadcast_peer *peer)
{
    const char *own = broadcast->engine->config->shard;
    const struct slot_map *map = slot_map_of(broadcast->map, &broadcast->engine->directory, own);
    return slot_map_has_shard(map, peer->shard) && strcmp(peer->shard->name, own) != 0;
}

static void skip_dropped(struct broadcast *broadcast, struct broadcast_peer *peer)
{
    if (peer->next >= broadcast->first)
        return;
    if (!peer->has_missed)
        log_warning(broadcast->engine->log,
                    "Shard %s is too far behind in taking published messages, and misses some",
                    peer->shard->name);
    peer->has_missed = true;
    broadcast->lost_count += broadcast->first - peer->next;
    peer->next = broadcast->first;
}

/* Drops what all have. Returns when to look again. */
static int64_t review_peers(struct broadcast *broadcast, bool *holds_publishers)
{
    int64_t now_us = broadcast->engine->state.now_us;
    int64_t wake_us = NEVER;
    uint64_t needed = broadcast->end;
    add_new_peers(broadcast);
    for (size_t i = 0; i < broadcast_peer_count(broadcast); i++) {
        struct broadcast_peer *peer = broadcast_peer_at(broadcast, i);
        if (!is_receiver(broadcast, peer))
            peer->next = broadcast->end;
        skip_dropped(broadcast, peer);
        needed = MIN(needed, peer->next);
        if (peer->retry_at_us > now_us)
            wake_us = MIN(wake_us, peer->retry_at_us);
        if (bytes_from(broadcast, peer->next) > BACKLOG_BYTES_MAX &&
            now_us < peer->progress_at_us + PROGRESS_US) {
            *holds_publishers = true;
            wake_us = MIN(wake_us, peer->progress_at_us + PROGRESS_US);
        }
    }
    drop_before(broadcast, needed);
    return wake_us;
}

int64_t broadcast_tick(struct broadcast *broadcast)
{
    struct engine *engine = broadcast->engine;
    if (!broadcast_has_messages(broadcast) && !broadcast->holds_publishers)
        return NEVER;
    uint64_t first = broadcast->first;
    while (first < broadcast->end &&
           engine->state.now_us - message_at(broadcast, first)->queued_at_us > MESSAGE_AGE_MAX_US)
        first++;
    drop_before(broadcast, first);

    bool holds_publishers = false;
    int64_t wake_us = NEVER;
    if (engine->state.is_replica)
        broadcast->was_replica = true;
    for (size_t i = 0; broadcast->was_replica && i < broadcast_peer_count(broadcast); i++)
        broadcast_peer_at(broadcast, i)->next = broadcast->first;
    if (!engine->state.is_replica) {
        broadcast->was_replica = false;
        wake_us = review_peers(broadcast, &holds_publishers);
    }
    if (broadcast->holds_publishers && !holds_publishers)
        clients_unpark(&engine->clients);
    broadcast->holds_publishers = holds_publishers;
    return wake_us;
}

size_t broadcast_take_batch(struct broadcast *broadcast, struct broadcast_peer *peer,
                            struct slice *arguments)
{
    const struct node_state *state = &broadcast->engine->state;
    uint64_t first = MAX(peer->next, broadcast->first);
    if (state->is_replica || first == broadcast->end || state->now_us < peer->retry_at_us ||
        !is_receiver(broadcast, peer))
        return 0;
    size_t len_max = MIN(ALL_BATCHES_BYTES / broadcast_peer_count(broadcast), BATCH_BYTES_MAX);
    size_t start = offset_of(broadcast, first);
    peer->sent_end = first + 1;
    while (peer->sent_end < broadcast->end &&
           offset_of(broadcast, peer->sent_end + 1) - start <= len_max)
        peer->sent_end++;
    if (peer->failure_count == 0)
        peer->progress_at_us = state->now_us;
    *arguments =
        (struct slice){broadcast->bytes.data + start, offset_of(broadcast, peer->sent_end) - start};
    return (peer->sent_end - first) * ARGUMENTS_PER_MESSAGE;
}

void broadcast_end_batch(struct broadcast *broadcast, struct broadcast_peer *peer,
                         struct slice cause)
{
    const struct engine *engine = broadcast->engine;
    if (cause.len == 0) {
        broadcast->sent_count += peer->sent_end - MIN(peer->next, peer->sent_end);
        *peer = (struct broadcast_peer){.shard = peer->shard,
                                        .next = MAX(peer->next, peer->sent_end),
                                        .progress_at_us = engine->state.now_us};
        return;
    }
    if (++peer->failure_count == LOGGED_FAILURE)
        log_warning(engine->log, "Shard %s does not take published messages: %.*s",
                    peer->shard->name, SLICE_FORMAT(cause));
    peer->retry_at_us =
        engine->state.now_us + MIN((int64_t)peer->failure_count * RETRY_US, RETRY_US_MAX);
}
