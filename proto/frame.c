/* The only file that sees protobuf-c's generated types. */
#include "proto/frame.h"

#include "proto/frame_header.h"
#include "proto/memory.h"
#include "proto/replication.pb-c.h"

#include <endian.h>

enum {
    MESSAGE_BYTES_MAX = 4 << 20,
    ARENA_ALIGNMENT = 16,
};

/* Times and offsets beyond this are refused, so that sums of a few cannot overflow. */
#define QUANTITY_MAX (UINT64_C(1) << 60)

/* Encoding */

static void pack(enum frame_type type, const ProtobufCMessage *message, struct slice payload,
                 struct buffer *out)
{
    size_t len = protobuf_c_message_get_packed_size(message);
    char *start = buffer_extend(out, FRAME_HEADER_BYTES + len);
    protobuf_c_message_pack(message, (uint8_t *)start + FRAME_HEADER_BYTES);
    struct frame_header header = {
        .version = FRAME_VERSION,
        .type = (uint8_t)type,
        .message_len = htole32((uint32_t)len),
        .payload_len = htole32((uint32_t)payload.len),
        .body_check = frame_check_body((struct slice){start + FRAME_HEADER_BYTES, len}, payload),
    };
    header.header_check = frame_check_header(header);
    memcpy(start, &header, sizeof(header));
}

static ProtobufCBinaryData bytes_to_wire(struct slice bytes)
{
    return (ProtobufCBinaryData){bytes.len, (uint8_t *)bytes.data};
}

static Wire__Stamp *stamp_to_wire(struct stamp stamp, Wire__Stamp *wire)
{
    wire__stamp__init(wire);
    wire->epoch = stamp.epoch;
    wire->time_us = stamp.time_us;
    wire->date_offset_ms = stamp.date_offset_ms;
    return stamp.epoch != 0 ? wire : NULL;
}

static Wire__Probe probe_to_wire(const struct clock_probe *probe, Wire__Stamp *stamp)
{
    Wire__Probe wire = WIRE__PROBE__INIT;
    wire.asked_us = probe->asked_us;
    wire.stamp = stamp_to_wire(probe->stamp, stamp);
    return wire;
}

struct wire_history {
    Wire__Term terms[FRAME_TERMS_MAX];
    Wire__Term *pointers[FRAME_TERMS_MAX];
    Wire__Position written;
};

static Wire__Term **history_to_wire(const struct history *history, struct wire_history *wire)
{
    for (size_t i = 0; i < history->count; i++) {
        wire__term__init(&wire->terms[i]);
        wire->terms[i].id = history->terms[i].id;
        wire->terms[i].start_offset = history->terms[i].start_offset;
        wire->terms[i].cluster_id = history->terms[i].cluster_id;
        wire->terms[i].epoch = history->terms[i].epoch;
        wire->pointers[i] = &wire->terms[i];
    }
    wire__position__init(&wire->written);
    wire->written.term_id = history->written.term_id;
    wire->written.offset = history->written.offset;
    return wire->pointers;
}

static void encode_changes(const struct frame *frame, struct buffer *out)
{
    const struct batch *batch = &frame->changes.batch;
    Wire__Stamp stamp;
    Wire__Batch wire = WIRE__BATCH__INIT;
    wire.heads = (uint32_t *)batch->heads;
    wire.n_heads = batch->count;
    wire.lengths = (uint32_t *)batch->lengths;
    wire.n_lengths = batch->length_count;
    wire.numbers = (int64_t *)batch->numbers;
    wire.n_numbers = batch->number_count;
    wire.details = (uint64_t *)batch->details;
    wire.n_details = batch->detail_count;
    wire.offset = frame->changes.offset;
    wire.continued = frame->changes.continued;
    wire.incidental = frame->changes.incidental;
    wire.stamp = stamp_to_wire(frame->changes.stamp, &stamp);
    pack(frame->type, &wire.base, batch->payload, out);
}

static void encode_mark(const struct frame *frame, struct buffer *out)
{
    Wire__Stamp stamp;
    Wire__Mark wire = WIRE__MARK__INIT;
    wire.offset = frame->mark.offset;
    wire.stamp = stamp_to_wire(frame->mark.stamp, &stamp);
    wire.asked_us = frame->mark.asked_us;
    wire.serves = frame->mark.serves;
    pack(frame->type, &wire.base, SLICE(""), out);
}

static void encode_probe(const struct frame *frame, struct buffer *out)
{
    Wire__Stamp stamp;
    Wire__Probe wire = probe_to_wire(&frame->probe, &stamp);
    pack(frame->type, &wire.base, SLICE(""), out);
}

static void encode_hello(const struct frame *frame, struct buffer *out)
{
    const struct hello *hello = &frame->hello;
    struct wire_history history;
    struct wire_history offered;
    Wire__Offer offer = WIRE__OFFER__INIT;
    offer.terms = history_to_wire(&hello->offer.history, &offered);
    offer.n_terms = hello->offer.history.count;
    offer.offset = hello->offer.offset;
    offer.written = &offered.written;
    Wire__Hello wire = WIRE__HELLO__INIT;
    wire.node_id = hello->node_id;
    wire.terms = history_to_wire(&hello->history, &history);
    wire.n_terms = hello->history.count;
    wire.offset = hello->offset;
    wire.host = bytes_to_wire(slice_of(hello->host));
    wire.port = (uint32_t)hello->port;
    wire.asked_us = hello->asked_us;
    wire.returning = hello->returning;
    wire.followed_id = hello->followed_id;
    wire.take_over = hello->take_over;
    wire.force = hello->force;
    wire.written = &history.written;
    wire.followed_elsewhere = hello->followed_elsewhere;
    wire.followed_ago_us = hello->followed_ago_us;
    wire.sources = (uint64_t *)hello->sources.ids;
    wire.n_sources = hello->sources.count;
    wire.knows_time = hello->knows_time;
    wire.offer = offer.n_terms > 0 ? &offer : NULL;
    wire.awaits_replicas = hello->awaits_replicas;
    wire.epoch = hello->candidacy.epoch;
    wire.primary_id = hello->candidacy.primary_id;
    wire.is_stranger = hello->candidacy.is_stranger;
    pack(frame->type, &wire.base, SLICE(""), out);
}

static void encode_welcome(const struct frame *frame, struct buffer *out)
{
    const struct welcome *welcome = &frame->welcome;
    struct wire_history history;
    Wire__Stamp stamp;
    Wire__Probe clock = probe_to_wire(&welcome->clock, &stamp);
    Wire__FileClock file_clock = WIRE__FILE_CLOCK__INIT;
    file_clock.time_us = welcome->file_clock.time_us;
    file_clock.wall_offset_us = welcome->file_clock.wall_offset_us;
    file_clock.date_offset_ms = welcome->file_clock.date_offset_ms;
    file_clock.followed_us = welcome->file_clock.followed_us;
    Wire__Welcome wire = WIRE__WELCOME__INIT;
    wire.terms = history_to_wire(&welcome->history, &history);
    wire.n_terms = welcome->history.count;
    wire.upstream = (uint64_t *)welcome->upstream.ids;
    wire.n_upstream = welcome->upstream.count;
    wire.full = welcome->full;
    wire.offset = welcome->offset;
    wire.clock = &clock;
    wire.term_age_us = welcome->term_age_us;
    wire.written = &history.written;
    wire.sources = (uint64_t *)welcome->sources.ids;
    wire.n_sources = welcome->sources.count;
    wire.knows_time = welcome->knows_time;
    wire.takes_questions = welcome->takes_questions;
    wire.file_clock = file_clock.time_us != 0 ? &file_clock : NULL;
    pack(frame->type, &wire.base, SLICE(""), out);
}

static void encode_refusal(const struct frame *frame, struct buffer *out)
{
    Wire__Refusal wire = WIRE__REFUSAL__INIT;
    wire.reason = bytes_to_wire(frame->refusal.reason);
    wire.transient = frame->refusal.transient;
    pack(frame->type, &wire.base, SLICE(""), out);
}

static void encode_ack(const struct frame *frame, struct buffer *out)
{
    Wire__Ack wire = WIRE__ACK__INIT;
    wire.offset = frame->ack.offset;
    wire.whole = frame->ack.whole;
    wire.lag_us = frame->ack.lag_us;
    wire.heartbeat_us = frame->ack.heartbeat_us;
    wire.synced_mark = frame->ack.synced_mark;
    wire.epoch = frame->ack.grant.epoch;
    wire.lease_asked_us = frame->ack.grant.asked_us;
    wire.lease_us = frame->ack.grant.length_us;
    wire.priority = (uint32_t)frame->ack.priority;
    wire.is_leaving = frame->ack.is_leaving;
    pack(frame->type, &wire.base, SLICE(""), out);
}

static void encode_question(const struct frame *frame, struct buffer *out)
{
    Wire__Stamp stamp;
    Wire__Question wire = WIRE__QUESTION__INIT;
    wire.number = frame->question.number;
    wire.stamp = stamp_to_wire(frame->question.stamp, &stamp);
    pack(frame->type, &wire.base, SLICE(""), out);
}

static void encode_forwarded(const struct frame *frame, struct buffer *out)
{
    Wire__Position wire = WIRE__POSITION__INIT;
    wire.term_id = frame->forwarded.position.term_id;
    wire.offset = frame->forwarded.position.offset;
    pack(frame->type, &wire.base, frame->forwarded.records, out);
}

/* Decoding. Each function returns whether the values are in range. */

static bool in_range(uint64_t quantity)
{
    return quantity <= QUANTITY_MAX;
}

static bool difference_in_range(int64_t difference, int64_t unit_us)
{
    int64_t limit = (int64_t)QUANTITY_MAX / unit_us;
    return -limit <= difference && difference <= limit;
}

static bool stamp_from_wire(const Wire__Stamp *wire, struct stamp *stamp)
{
    *stamp = wire != NULL ? (struct stamp){wire->epoch, wire->time_us, wire->date_offset_ms}
                          : (struct stamp){0};
    return in_range((uint64_t)stamp->time_us) && difference_in_range(stamp->date_offset_ms, 1000);
}

static bool file_clock_from_wire(const Wire__FileClock *wire, struct file_clock *clock)
{
    *clock = wire != NULL ? (struct file_clock){wire->time_us, wire->wall_offset_us,
                                                wire->date_offset_ms, wire->followed_us}
                          : (struct file_clock){0};
    return in_range((uint64_t)clock->time_us) && difference_in_range(clock->wall_offset_us, 1) &&
           difference_in_range(clock->date_offset_ms, 1000) &&
           in_range((uint64_t)clock->followed_us);
}

static bool lineage_from_wire(const uint64_t *ids, size_t count, struct lineage *lineage)
{
    lineage->count = count <= FRAME_UPSTREAM_MAX ? count : 0;
    for (size_t i = 0; i < lineage->count; i++)
        lineage->ids[i] = ids[i];
    return lineage->count == count;
}

static bool probe_from_wire(const Wire__Probe *wire, struct clock_probe *probe)
{
    *probe = (struct clock_probe){.asked_us = wire != NULL ? wire->asked_us : 0};
    return in_range((uint64_t)probe->asked_us) &&
           stamp_from_wire(wire != NULL ? wire->stamp : NULL, &probe->stamp);
}

static bool history_from_wire(Wire__Term *const *terms, size_t count, uint64_t offset,
                              const Wire__Position *written, struct history *history)
{
    if (count > FRAME_TERMS_MAX)
        return false;
    history->count = count;
    history->written = (struct position){0};
    for (size_t i = 0; i < count; i++) {
        if (terms[i]->id == 0 || !in_range(terms[i]->epoch) ||
            (i > 0 && terms[i]->start_offset < terms[i - 1]->start_offset))
            return false;
        history->terms[i] = (struct term){terms[i]->id, terms[i]->start_offset,
                                          terms[i]->cluster_id, terms[i]->epoch};
        if (offset > 0 && (i == 0 || terms[i]->start_offset < offset))
            history->written = (struct position){terms[i]->id, offset};
    }
    if (written != NULL)
        history->written = (struct position){written->term_id, written->offset};
    return in_range(offset) && in_range(history->written.offset);
}

static bool decode_changes(const void *message, struct frame *frame)
{
    const Wire__Batch *wire = message;
    frame->changes.batch = (struct batch){
        .heads = wire->heads,
        .lengths = wire->lengths,
        .numbers = wire->numbers,
        .details = wire->details,
        .count = wire->n_heads,
        .length_count = wire->n_lengths,
        .number_count = wire->n_numbers,
        .detail_count = wire->n_details,
    };
    frame->changes.offset = wire->offset;
    frame->changes.continued = wire->continued;
    frame->changes.incidental = wire->incidental;
    return in_range(wire->offset) && stamp_from_wire(wire->stamp, &frame->changes.stamp);
}

static bool decode_mark(const void *message, struct frame *frame)
{
    const Wire__Mark *wire = message;
    frame->mark.offset = wire->offset;
    frame->mark.asked_us = wire->asked_us;
    frame->mark.serves = wire->serves;
    return in_range(wire->offset) && in_range((uint64_t)wire->asked_us) &&
           stamp_from_wire(wire->stamp, &frame->mark.stamp);
}

static bool decode_probe(const void *message, struct frame *frame)
{
    return probe_from_wire(message, &frame->probe);
}

static bool decode_hello(const void *message, struct frame *frame)
{
    const Wire__Hello *wire = message;
    struct slice host = {(const char *)wire->host.data, wire->host.len};
    if (!frame_host_is_valid(host) || wire->port > UINT16_MAX)
        return false;
    frame->hello = (struct hello){
        .node_id = wire->node_id,
        .offset = wire->offset,
        .port = (int)wire->port,
        .asked_us = wire->asked_us,
        .returning = wire->returning,
        .followed_id = wire->followed_id,
        .take_over = wire->take_over,
        .force = wire->force,
        .followed_elsewhere = wire->followed_elsewhere,
        .followed_ago_us = wire->followed_ago_us,
        .knows_time = wire->knows_time,
        .offer.offset = wire->offer != NULL ? wire->offer->offset : 0,
        .awaits_replicas = wire->awaits_replicas,
        .candidacy = {wire->epoch, wire->primary_id, wire->is_stranger},
    };
    struct hello *hello = &frame->hello;
    const Wire__Offer *offer = wire->offer;
    slice_copy_to(hello->host, host);
    return history_from_wire(wire->terms, wire->n_terms, wire->offset, wire->written,
                             &hello->history) &&
           (offer == NULL || history_from_wire(offer->terms, offer->n_terms, offer->offset,
                                               offer->written, &hello->offer.history)) &&
           lineage_from_wire(wire->sources, wire->n_sources, &hello->sources) &&
           in_range((uint64_t)wire->asked_us) && in_range((uint64_t)wire->followed_ago_us);
}

static bool decode_welcome(const void *message, struct frame *frame)
{
    const Wire__Welcome *wire = message;
    struct welcome *welcome = &frame->welcome;
    welcome->full = wire->full;
    welcome->offset = wire->offset;
    welcome->term_age_us = wire->term_age_us;
    welcome->knows_time = wire->knows_time;
    welcome->takes_questions = wire->takes_questions;
    return wire->n_terms > 0 &&
           history_from_wire(wire->terms, wire->n_terms, wire->offset, wire->written,
                             &welcome->history) &&
           lineage_from_wire(wire->upstream, wire->n_upstream, &welcome->upstream) &&
           lineage_from_wire(wire->sources, wire->n_sources, &welcome->sources) &&
           in_range((uint64_t)wire->term_age_us) && probe_from_wire(wire->clock, &welcome->clock) &&
           file_clock_from_wire(wire->file_clock, &welcome->file_clock);
}

static bool decode_refusal(const void *message, struct frame *frame)
{
    const Wire__Refusal *wire = message;
    struct slice reason = {(const char *)wire->reason.data, wire->reason.len};
    frame->refusal = (struct refusal){reason.len > 0 ? reason : SLICE(""), wire->transient};
    return true;
}

static bool decode_ack(const void *message, struct frame *frame)
{
    const Wire__Ack *wire = message;
    frame->ack = (struct ack){
        .offset = wire->offset,
        .whole = wire->whole,
        .lag_us = wire->lag_us,
        .heartbeat_us = wire->heartbeat_us,
        .synced_mark = wire->synced_mark,
        .grant = {wire->epoch, wire->lease_asked_us, wire->lease_us},
        .priority = (int)(wire->priority & INT32_MAX),
        .is_leaving = wire->is_leaving,
    };
    return in_range(wire->offset) && in_range((uint64_t)wire->lag_us + 1) &&
           in_range((uint64_t)wire->heartbeat_us) && in_range((uint64_t)wire->lease_asked_us) &&
           in_range((uint64_t)wire->lease_us);
}

static bool decode_question(const void *message, struct frame *frame)
{
    const Wire__Question *wire = message;
    frame->question.number = wire->number;
    return stamp_from_wire(wire->stamp, &frame->question.stamp);
}

static bool decode_forwarded(const void *message, struct frame *frame)
{
    const Wire__Position *wire = message;
    frame->forwarded.position = (struct position){wire->term_id, wire->offset};
    return in_range(wire->offset);
}

static const struct codec {
    const ProtobufCMessageDescriptor *descriptor;
    void (*encode)(const struct frame *frame, struct buffer *out);
    bool (*decode)(const void *message, struct frame *frame);
} codecs[FRAME_TYPE_COUNT] = {
    [FRAME_LIVE] = {&wire__batch__descriptor, encode_changes, decode_changes},
    [FRAME_CHUNK] = {&wire__batch__descriptor, encode_changes, decode_changes},
    [FRAME_COPY_END] = {&wire__mark__descriptor, encode_mark, decode_mark},
    [FRAME_HEARTBEAT] = {&wire__mark__descriptor, encode_mark, decode_mark},
    [FRAME_HELLO] = {&wire__hello__descriptor, encode_hello, decode_hello},
    [FRAME_WELCOME] = {&wire__welcome__descriptor, encode_welcome, decode_welcome},
    [FRAME_REFUSAL] = {&wire__refusal__descriptor, encode_refusal, decode_refusal},
    [FRAME_ACK] = {&wire__ack__descriptor, encode_ack, decode_ack},
    [FRAME_PROBE] = {&wire__probe__descriptor, encode_probe, decode_probe},
    [FRAME_STEP_DOWN] = {&wire__mark__descriptor, encode_mark, decode_mark},
    [FRAME_SERVED] = {&wire__batch__descriptor, encode_changes, decode_changes},
    [FRAME_QUESTION] = {&wire__question__descriptor, encode_question, decode_question},
    [FRAME_ANSWER] = {&wire__question__descriptor, encode_question, decode_question},
    [FRAME_FORWARDED] = {&wire__position__descriptor, encode_forwarded, decode_forwarded},
};

bool frame_holds_changes(enum frame_type type)
{
    return codecs[type].descriptor == &wire__batch__descriptor;
}

bool frame_host_is_valid(struct slice host)
{
    for (size_t i = 0; i < host.len; i++) {
        if (host.data[i] <= ' ' || host.data[i] > '~' || host.data[i] == ',')
            return false;
    }
    return host.len <= FRAME_HOST_MAX;
}

struct slice frame_encode_head(const struct frame *frame, struct buffer *out)
{
    codecs[frame->type].encode(frame, out);
    if (frame->type == FRAME_FORWARDED)
        return frame->forwarded.records;
    return frame_holds_changes(frame->type) ? frame->changes.batch.payload : SLICE("");
}

void frame_encode(const struct frame *frame, struct buffer *out)
{
    buffer_append(out, frame_encode_head(frame, out));
}

/* The arena cannot move while a message points into it, so what does not fit is allocated apart
 * and the arena grows before the next frame. */
static void *arena_allocate(void *context, size_t size)
{
    struct frame_decoder *decoder = context;
    size = (size + ARENA_ALIGNMENT) & ~(size_t)(ARENA_ALIGNMENT - 1);
    decoder->wanted_bytes += size;
    if (size < decoder->arena.capacity - decoder->arena.len)
        return buffer_extend(&decoder->arena, size);
    void *block = memory_allocate(size);
    *BUFFER_PUSH(&decoder->overflow, void *) = block;
    return block;
}

static void arena_keep(void *context, void *block)
{
    (void)context;
    (void)block;
}

static void arena_reset(struct frame_decoder *decoder)
{
    for (size_t i = 0; i < BUFFER_COUNT(&decoder->overflow, void *); i++)
        free(BUFFER_ITEMS(&decoder->overflow, void *)[i]);
    decoder->overflow.len = decoder->arena.len = 0;
    buffer_reserve(&decoder->arena, decoder->wanted_bytes);
    decoder->wanted_bytes = 0;
}

void frame_decoder_free(struct frame_decoder *decoder)
{
    arena_reset(decoder);
    buffer_free(&decoder->arena);
    buffer_free(&decoder->overflow);
}

static const char *header_problem(struct frame_header header)
{
    if (header.header_check != frame_check_header(header))
        return "a frame with a corrupt header";
    if (header.version != FRAME_VERSION)
        return "a frame of an unknown version";
    if (header.type >= FRAME_TYPE_COUNT)
        return "a frame of an unknown type";
    if (le32toh(header.message_len) > MESSAGE_BYTES_MAX ||
        (header.payload_len != 0 && !frame_holds_changes(header.type) &&
         header.type != FRAME_FORWARDED))
        return "a frame that is too long";
    return NULL;
}

static const char *decode_body(struct frame_decoder *decoder, struct frame_header header,
                               const char *body, struct frame *frame)
{
    struct slice message = {body, le32toh(header.message_len)};
    struct slice payload = {body + message.len, le32toh(header.payload_len)};
    if (header.body_check != frame_check_body(message, payload))
        return "a frame with a wrong checksum";
    arena_reset(decoder);
    const struct codec *codec = &codecs[header.type];
    ProtobufCAllocator allocator = {arena_allocate, arena_keep, decoder};
    const ProtobufCMessage *wire = protobuf_c_message_unpack(codec->descriptor, &allocator,
                                                             message.len, (const uint8_t *)body);
    frame->type = header.type;
    if (wire == NULL || !codec->decode(wire, frame))
        return "a malformed frame";
    if (frame_holds_changes(frame->type))
        frame->changes.batch.payload = payload;
    else if (frame->type == FRAME_FORWARDED)
        frame->forwarded.records = payload;
    return NULL;
}

enum frame_status frame_decode(struct frame_decoder *decoder, struct slice bytes,
                               struct frame *frame, size_t *size)
{
    struct frame_header header;
    *size = sizeof(header);
    if (bytes.len < sizeof(header))
        return FRAME_INCOMPLETE;
    memcpy(&header, bytes.data, sizeof(header));
    decoder->problem = header_problem(header);
    if (decoder->problem != NULL)
        return FRAME_BAD;
    *size += (size_t)le32toh(header.message_len) + le32toh(header.payload_len);
    if (bytes.len < *size)
        return FRAME_INCOMPLETE;
    decoder->problem = decode_body(decoder, header, bytes.data + sizeof(header), frame);
    return decoder->problem == NULL ? FRAME_OK : FRAME_BAD;
}
