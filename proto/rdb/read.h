/* Reads what surrounds the values of RDB files and DUMP payloads, of every version from Redis 2
 * to 8.8 and Valkey 9. Memory grows only with bytes that have really arrived. */
#pragma once

#include "proto/rdb/input.h"

struct rdb_key {
    uint64_t database;
    struct slice name;
    int64_t deadline_ms;
    unsigned code;    /* of its value */
    unsigned version; /* of the file */
};

/* What a function is passed is borrowed. Those that return a text return NULL, or a problem that
 * ends the reading. */
struct rdb_visitor {
    /* The name stays valid until the key's value, which comes next, has ended. */
    const char *(*key)(void *context, const struct rdb_key *key);
    /* Takes the value's next record, and has no effect unless all of that is there. True at the
     * value's end. */
    bool (*value_step)(void *context, struct rdb_input *input);
    const char *(*function)(void *context, struct slice source);
    const char *(*note)(void *context, struct slice name, struct slice value);
    /* Optional: how many keys the file says that the database has. */
    void (*size)(void *context, uint64_t database, uint64_t key_count);
};

/* Files. A reader reads one. */

struct rdb_reader;

/* The visitor must outlive the reader. */
struct rdb_reader *rdb_reader_create(const struct rdb_visitor *visitor, void *context);
void rdb_reader_destroy(struct rdb_reader *reader);

/* Whether the bytes start as an RDB file does. */
bool rdb_is_file(struct slice head);
/* Reads on, and moves `*bytes` past what it took. After RDB_INCOMPLETE, pass the rest again with
 * what follows it. RDB_OK means that the file has ended, with a good checksum. */
enum rdb_status rdb_read_file(struct rdb_reader *reader, struct slice *bytes);
/* After RDB_BAD, when `*bytes` starts at the record with the problem. */
const char *rdb_reader_problem(const struct rdb_reader *reader);
/* False if the problem lies in no key. */
bool rdb_reader_key(const struct rdb_reader *reader, struct slice *name);

/* Payloads */

struct rdb_payload {
    struct slice body;
    unsigned version;
};

/* False if the version is unknown or the checksum wrong. */
bool rdb_open_payload(struct slice bytes, struct rdb_payload *payload);
/* NULL, or what was wrong with the input, which was all of a payload. */
const char *rdb_payload_problem(const struct rdb_input *input);
/* Returns NULL, or the problem. */
const char *rdb_read_functions(struct rdb_payload payload,
                               const char *(*visit)(void *context, struct slice source),
                               void *context);
