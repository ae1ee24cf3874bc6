#include "proto/rdb/read.h"

#include "proto/memory.h"
#include "proto/number.h"

#include <stdio.h>

enum {
    FILE_HEADER_BYTES = 9,
    SEAL_BYTES = sizeof(uint16_t) + sizeof(uint64_t),
};

#define EARLY_FUNCTION "a function in the format of Redis 7.0's release candidates"

/* A step takes one record, and has no effect unless all of it is there, so input may stop anywhere.
 */
typedef void step_fn(struct rdb_reader *reader, struct rdb_input *input);

struct rdb_reader {
    const struct rdb_visitor *visitor;
    void *context;
    step_fn *step; /* NULL when there is nothing more to read */
    unsigned version;
    struct buffer name_room;
    struct buffer value_room;

    uint64_t checksum;
    const char *unsummed; /* where the bytes start that the checksum does not cover yet */
    uint64_t database;
    int64_t deadline_ms;
    struct buffer key;
    bool is_in_key;
    const char *problem;
    char problem_room[96];
};

static step_fn read_header, read_record;

struct rdb_reader *rdb_reader_create(const struct rdb_visitor *visitor, void *context)
{
    struct rdb_reader *reader = memory_zeroed(1, sizeof *reader);
    reader->visitor = visitor;
    reader->context = context;
    reader->step = read_header;
    reader->deadline_ms = NO_DEADLINE;
    return reader;
}

void rdb_reader_destroy(struct rdb_reader *reader)
{
    buffer_free(&reader->name_room);
    buffer_free(&reader->value_room);
    buffer_free(&reader->key);
    free(reader);
}

static struct rdb_input run_steps(struct rdb_reader *reader, struct slice *bytes)
{
    struct rdb_input input = {.rest = *bytes};
    while (reader->step != NULL) {
        reader->step(reader, &input);
        if (!rdb_is_ok(&input))
            break;
        *bytes = input.rest;
    }
    return input;
}

/* Files */

static size_t magic_len(struct slice head)
{
    const struct slice magics[] = {SLICE("REDIS"), SLICE("VALKEY")};
    for (size_t i = 0; i < COUNT_OF(magics); i++) {
        if (head.len >= magics[i].len && memcmp(head.data, magics[i].data, magics[i].len) == 0)
            return magics[i].len;
    }
    return 0;
}

bool rdb_is_file(struct slice head)
{
    return magic_len(head) > 0;
}

static void read_header(struct rdb_reader *reader, struct rdb_input *input)
{
    struct slice header = rdb_take(input, FILE_HEADER_BYTES);
    uint64_t version = 0;
    if (!rdb_is_file(header) ||
        !number_parse_unsigned(slice_after(header, magic_len(header)), &version))
        rdb_refuse(input, "a start that is not that of an RDB file");
    if (!rdb_is_ok(input))
        return;
    reader->version = (unsigned)version;
    reader->step = read_record;
    if (rdb_version_is_known(reader->version))
        return;
    snprintf(reader->problem_room, sizeof reader->problem_room,
             "RDB version %u, and lapse reads up to Redis's %d and Valkey's %d", reader->version,
             RDB_VERSION_REDIS_MAX, RDB_VERSION_VALKEY);
    rdb_refuse(input, reader->problem_room);
}

static void sum_up_to(struct rdb_reader *reader, const char *end)
{
    struct slice bytes = {reader->unsummed, (size_t)(end - reader->unsummed)};
    reader->checksum = rdb_checksum(reader->checksum, bytes);
    reader->unsummed = end;
}

static void read_checksum(struct rdb_reader *reader, struct rdb_input *input)
{
    sum_up_to(reader, input->rest.data);
    uint64_t stated = rdb_take_unsigned(input, sizeof stated);
    /* With rdbchecksum off, Redis writes zero. */
    if (stated != 0 && stated != reader->checksum)
        rdb_refuse(input, "a checksum that does not match the contents");
    if (rdb_is_ok(input))
        reader->step = NULL;
}

static void read_value(struct rdb_reader *reader, struct rdb_input *input)
{
    if (reader->visitor->value_step(reader->context, input))
        reader->step = read_record;
}

static void read_key(struct rdb_reader *reader, struct rdb_input *input, unsigned code)
{
    struct slice name = rdb_take_string(input, &reader->name_room);
    reader->is_in_key = rdb_is_ok(input);
    reader->key.len = 0;
    buffer_append(&reader->key, name);
    if (!rdb_is_ok(input))
        return;
    struct rdb_key key = {reader->database, buffer_slice(&reader->key), reader->deadline_ms, code,
                          reader->version};
    rdb_refuse(input, reader->visitor->key(reader->context, &key));
    reader->deadline_ms = NO_DEADLINE;
    reader->step = read_value;
}

static void read_note_or_function(struct rdb_reader *reader, struct rdb_input *input, bool is_note)
{
    struct slice name = is_note ? rdb_take_string(input, &reader->name_room) : SLICE("");
    struct slice text = rdb_take_string(input, &reader->value_room);
    if (rdb_is_ok(input))
        rdb_refuse(input, is_note ? reader->visitor->note(reader->context, name, text)
                                  : reader->visitor->function(reader->context, text));
}

static void skip_lengths(struct rdb_input *input, size_t count)
{
    for (; count > 0; count--)
        rdb_take_length(input);
}

/* What a module keeps apart from any key, such as an index. Each part says what it is. */
static void skip_module_state(struct rdb_reader *reader, struct rdb_input *input)
{
    uint64_t part = rdb_take_length(input);
    if (part == RDB_MODULE_SIGNED || part == RDB_MODULE_UNSIGNED)
        skip_lengths(input, 1);
    else if (part == RDB_MODULE_FLOAT || part == RDB_MODULE_DOUBLE)
        rdb_take(input, part == RDB_MODULE_FLOAT ? sizeof(float) : sizeof(double));
    else if (part == RDB_MODULE_STRING)
        rdb_take_string(input, &reader->value_room);
    else if (part != RDB_MODULE_END)
        rdb_refuse(input, "a module's state that is damaged");
    else if (rdb_is_ok(input))
        reader->step = read_record;
}

static void read_sizes(struct rdb_reader *reader, struct rdb_input *input)
{
    uint64_t key_count = rdb_take_length(input);
    rdb_take_length(input); /* of those with a deadline */
    if (rdb_is_ok(input) && reader->visitor->size != NULL)
        reader->visitor->size(reader->context, reader->database, key_count);
}

/* A database or deadline that is cut short is simply set again when the rest has come. */
static void read_record(struct rdb_reader *reader, struct rdb_input *input)
{
    unsigned code = rdb_take_byte(input);
    reader->is_in_key = false;
    switch (code) {
    case RDB_DEADLINE_MS:
        reader->deadline_ms = rdb_take_signed(input, sizeof(int64_t));
        break;
    case RDB_DEADLINE_SECONDS:
        reader->deadline_ms = rdb_take_signed(input, sizeof(int32_t)) * 1000;
        break;
    case RDB_DATABASE:
        reader->database = rdb_take_length(input);
        break;
    case RDB_FREQUENCY:
        rdb_take_byte(input);
        break;
    case RDB_IDLE:
        skip_lengths(input, 1);
        break;
    case RDB_DATABASE_SIZES:
        read_sizes(reader, input);
        break;
    case RDB_SLOT_SIZES:
        skip_lengths(input, 3);
        break;
    case RDB_NOTE:
    case RDB_FUNCTION:
        read_note_or_function(reader, input, code == RDB_NOTE);
        break;
    case RDB_FUNCTION_EARLY:
        rdb_refuse(input, EARLY_FUNCTION);
        break;
    case RDB_MODULE_STATE:
        skip_lengths(input, 3); /* the module's id, and when it is to get its state */
        if (rdb_is_ok(input))
            reader->step = skip_module_state;
        break;
    case RDB_KEY_METADATA:
        rdb_refuse(input, reader->version == RDB_VERSION_VALKEY
                              ? "an unfinished import of cluster slots"
                              : "a module's data about a key, and lapse has no modules");
        break;
    case RDB_END:
        reader->step = reader->version >= RDB_VERSION_CHECKSUM ? read_checksum : NULL;
        break;
    default:
        read_key(reader, input, code);
    }
}

enum rdb_status rdb_read_file(struct rdb_reader *reader, struct slice *bytes)
{
    reader->unsummed = bytes->data;
    struct rdb_input input = run_steps(reader, bytes);
    sum_up_to(reader, bytes->data);
    reader->problem = input.problem;
    return input.status;
}

bool rdb_reader_key(const struct rdb_reader *reader, struct slice *name)
{
    *name = buffer_slice(&reader->key);
    return reader->is_in_key;
}

const char *rdb_reader_problem(const struct rdb_reader *reader)
{
    return reader->problem;
}

/* Payloads */

bool rdb_open_payload(struct slice bytes, struct rdb_payload *payload)
{
    if (bytes.len < SEAL_BYTES)
        return false;
    struct rdb_input input = {.rest = bytes};
    payload->body = rdb_take(&input, bytes.len - SEAL_BYTES);
    payload->version = (unsigned)rdb_take_unsigned(&input, sizeof(uint16_t));
    bytes.len -= sizeof(uint64_t);
    return rdb_version_is_known(payload->version) &&
           rdb_take_unsigned(&input, sizeof(uint64_t)) == rdb_checksum(0, bytes);
}

const char *rdb_payload_problem(const struct rdb_input *input)
{
    return input->status == RDB_INCOMPLETE ? "a value that is cut short" : input->problem;
}

const char *rdb_read_functions(struct rdb_payload payload,
                               const char *(*visit)(void *context, struct slice source),
                               void *context)
{
    struct rdb_input input = {.rest = payload.body};
    struct buffer room = {0};
    while (input.rest.len > 0) {
        unsigned code = rdb_take_byte(&input);
        if (code != RDB_FUNCTION)
            rdb_refuse(&input, code == RDB_FUNCTION_EARLY ? EARLY_FUNCTION
                                                          : "a record that is not a function");
        struct slice source = rdb_take_string(&input, &room);
        if (rdb_is_ok(&input))
            rdb_refuse(&input, visit(context, source));
    }
    buffer_free(&room);
    return rdb_payload_problem(&input);
}
