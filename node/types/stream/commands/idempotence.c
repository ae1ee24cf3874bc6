/* XADD's IDMP and IDMPAUTO, XCFGSET and XIDMPRECORD. */
#include "node/types/stream/commands/idempotence.h"

#include "node/store/heap/scratch.h"
#include "node/types/stream/commands/commands.h"
#include "node/types/stream/storage/producers.h"

#include <endian.h>
#include <xxhash.h>

static struct stream_idempotence state_of(const struct key_ref *ref)
{
    return stream_producers_of(stream_of(ref->entry))->state;
}

static void configure(struct key_ref *ref, struct stream_idempotence state)
{
    if (!stream_settings_equal(state, state_of(ref)))
        stream_set_idempotence(ref, state);
}

void call_create_stream(struct call *call, struct key_ref *ref)
{
    const struct config *config = call->host->config;
    key_create(ref, TYPE_STREAM, NO_DEADLINE);
    configure(ref, (struct stream_idempotence){.duration_s = config->stream_idmp_duration_s,
                                               .records_max = config->stream_idmp_maxsize});
}

bool idempotence_is_option(const struct call *call, size_t at)
{
    return (at + 2 < call->argc && slice_is(call->argv[at], "idmp")) ||
           (at + 1 < call->argc && slice_is(call->argv[at], "idmpauto"));
}

bool idempotence_parse_option(struct call *call, size_t *at, struct idempotence *idempotence)
{
    bool has_name = call->argv[*at].len == SLICE("idmp").len;
    if (idempotence->producer.len > 0)
        return call_fail(call, "ERR syntax error, IDMP/IDMPAUTO specified multiple times");
    idempotence->producer = call->argv[++*at];
    if (idempotence->producer.len == 0) {
        reply_errorf(call->reply, "ERR syntax error, %s requires a non-empty producer ID",
                     has_name ? "IDMP" : "IDMPAUTO");
        return false;
    }
    if (!has_name)
        return true;
    idempotence->name = call->argv[++*at];
    return idempotence->name.len > 0 ||
           call_fail(call, "ERR syntax error, IDMP requires a non-empty idempotent ID");
}

static XXH128_hash_t hash_field(struct slice name, struct slice value)
{
    uint64_t name_len = htole64(name.len);
    size_t len = name.len + sizeof name_len + value.len;
    struct scratch scratch;
    char *bytes = scratch_open(&scratch, len);
    slice_copy_to(mempcpy(slice_copy_to(bytes, name), &name_len, sizeof name_len), value);
    XXH128_hash_t hash = XXH3_128bits(bytes, len);
    scratch_close(&scratch);
    return hash;
}

/* The same bytes as in Redis, whose records move here and back. The fields' order has no say. */
void idempotence_settle_name(struct idempotence *idempotence, const struct slice *texts,
                             size_t field_count)
{
    if (idempotence->name.len > 0)
        return;
    uint64_t sums[2] = {0};
    uint64_t parities[2] = {0};
    for (size_t i = 0; i < field_count; i++) {
        XXH128_hash_t hash = hash_field(texts[2 * i], texts[2 * i + 1]);
        sums[0] += hash.low64;
        sums[1] += hash.high64;
        parities[0] ^= hash.low64;
        parities[1] ^= hash.high64;
    }
    for (size_t half = 0; half < 2; half++)
        idempotence->digest[half] =
            htole64(sums[half] ^ (parities[!half] << 1 | parities[!half] >> 63));
    idempotence->name =
        (struct slice){(const char *)idempotence->digest, sizeof idempotence->digest};
}

bool idempotence_answer_repeat(struct call *call, struct key_ref *ref,
                               const struct idempotence *idempotence)
{
    const struct stream_record *record =
        stream_find_record(stream_of(ref->entry), idempotence->producer, idempotence->name);
    if (record == NULL)
        return false;
    reply_stream_id(call->reply, record->id);
    struct stream_idempotence state = state_of(ref);
    state.duplicate_count++;
    stream_set_idempotence(ref, state);
    return true;
}

void idempotence_remember(struct call *call, struct key_ref *ref,
                          const struct idempotence *idempotence, struct stream_id id)
{
    /* Redis does not pass on the expiry of records, and a follower runs no expiry of its own. */
    if (call->is_replayed)
        stream_forget_due(ref);
    stream_remember(ref, idempotence->producer, (struct stream_record){id, idempotence->name});
}

static bool find_stream(struct call *call, struct key_ref *ref)
{
    return call_find_typed(call, call->argv[1], TYPE_STREAM, ref) &&
           (ref->entry != NULL || call_fail(call, ERR_NO_SUCH_KEY));
}

/* *setting is 0 until it is given. */
static bool parse_setting(struct call *call, size_t at, const char *name, int64_t max,
                          const char *unit, uint64_t *setting)
{
    int64_t number;
    if (*setting != 0) {
        reply_errorf(call->reply, "ERR %s specified multiple times", name);
        return false;
    }
    if (!call_integer(call, at, &number))
        return false;
    *setting = (uint64_t)number;
    if (number < 1 || number > max)
        reply_errorf(call->reply, "ERR %s must be between 1 and %d %s", name, (int)max, unit);
    return number >= 1 && number <= max;
}

static bool parse_settings(struct call *call, struct stream_idempotence *given)
{
    for (size_t at = 2; at < call->argc; at += 2) {
        struct slice option = at + 1 < call->argc ? call->argv[at] : SLICE("");
        if (!(slice_is(option, "idmp-duration")
                  ? parse_setting(call, at + 1, "IDMP-DURATION", STREAM_DURATION_MAX_S, "seconds",
                                  &given->duration_s)
              : slice_is(option, "idmp-maxsize")
                  ? parse_setting(call, at + 1, "IDMP-MAXSIZE", STREAM_RECORDS_MAX, "entries",
                                  &given->records_max)
                  : call_fail(call, ERR_SYNTAX)))
            return false;
    }
    return call->argc > 2 || call_fail(call, "ERR At least one parameter must be specified");
}

static void cmd_xcfgset(struct call *call)
{
    struct key_ref ref;
    struct stream_idempotence given = {0};
    if (!find_stream(call, &ref) || !parse_settings(call, &given))
        return;
    struct stream_idempotence state = state_of(&ref);
    state.duration_s = given.duration_s != 0 ? given.duration_s : state.duration_s;
    state.records_max = given.records_max != 0 ? given.records_max : state.records_max;
    configure(&ref, state);
    reply_ok(call->reply);
}

static void cmd_xidmprecord(struct call *call)
{
    struct idempotence given = {.producer = call->argv[2], .name = call->argv[3]};
    struct stream_id id;
    struct key_ref ref;
    if (!call_stream_id(call, 4, &id) ||
        (given.producer.len == 0 && !call_fail(call, "ERR producer ID must be non-empty")) ||
        (given.name.len == 0 && !call_fail(call, "ERR idempotent ID must be non-empty")) ||
        !find_stream(call, &ref))
        return;
    const struct stream *stream = stream_of(ref.entry);
    const struct stream_record *record = stream_find_record(stream, given.producer, given.name);
    struct stream_entry entry;
    if (!stream_find(&stream->entries, id, &entry)) {
        call_fail(call, "ERR No such message in stream");
    } else if (!call->is_replayed && record != NULL && !stream_id_equal(record->id, id)) {
        call_fail(call, "ERR IID already exists for this producer with a different stream ID");
    } else {
        if (record == NULL || call->is_replayed)
            idempotence_remember(call, &ref, &given, id);
        reply_ok(call->reply);
    }
}

static const struct command rows[] = {
    {"xcfgset", cmd_xcfgset, -2, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_WRITE),
     "key [IDMP-DURATION seconds] [IDMP-MAXSIZE count]",
     .summary = "Sets how much a stream remembers of its producers."},
    {"xidmprecord", cmd_xidmprecord, 5, CMD_WRITE | CMD_GROWS | CMD_FAST, ONE_KEY(KEY_WRITE),
     "key pid iid stream-id", .summary = "Notes which producer added an entry, and as what."},
    {0},
};

const struct command_family stream_idempotence_commands = {&GROUP_STREAM, rows};
