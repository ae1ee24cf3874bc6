/* Makes stored values from RDB, of every version from Redis 2 to 8.8 and Valkey 9.
 *
 * Reading goes in steps. A step takes one record, and has no effect unless all of it is there, so
 * input may stop anywhere and a large value needs no more memory than one of its elements. */
#pragma once

#include "node/store/keyspace/key.h"
#include "proto/rdb/packed.h"
#include "proto/rdb/read.h"

enum {
    RDB_HELD_ROOM_BYTES = 1000 /* to start with */
};

struct rdb_builder;
typedef void rdb_step_fn(struct rdb_builder *builder, struct rdb_input *input);

/* Set the first two before each value. A collection needs a store that nobody observes, and one
 * without elements leaves the key absent. */
struct rdb_builder {
    struct key_ref ref;
    int64_t deadline_ms;

    /* Optional, for a single value: is asked as that grows, and may end the reading. */
    bool (*fits)(void *context, size_t value_bytes);
    void *fits_context;

    size_t value_bytes;
    size_t allowed_bytes;

    enum value_type type;
    unsigned code;
    unsigned version;
    rdb_step_fn *step; /* NULL at the value's end */
    rdb_step_fn *after_parts;
    uint64_t parts_left;

    /* For the type's steps. */
    struct buffer name_room;
    struct buffer value_room;
    struct buffer held; /* these two must be empty at the value's end */
    struct buffer held_texts;
    uint64_t number;
    void *state;
    void (*free_state)(void *state); /* called once the value is done with, if it is set */
};

/* The problem after `fits` has said no. */
extern const char RDB_DOES_NOT_FIT[];

/* Prepares for a value with this code. Returns NULL, or why lapse cannot hold it. */
const char *rdb_builder_expect(struct rdb_builder *builder, unsigned code, unsigned version);
/* True at the value's end. */
static inline bool rdb_builder_step(struct rdb_builder *builder, struct rdb_input *input)
{
    builder->step(builder, input);
    return builder->step == NULL;
}
void rdb_builder_free(struct rdb_builder *builder);

/* Both free the builder. The first replaces its key with the payload's value, and returns NULL; or
 * returns a problem and has changed nothing. The second finds the same problems, and stores
 * nothing. */
const char *rdb_restore(struct rdb_builder *builder, struct rdb_payload payload);
const char *rdb_check(struct rdb_builder *builder, struct rdb_payload payload);

/* For the types' steps. */

/* Counts so many more bytes of the value. After false, refuse the input with RDB_DOES_NOT_FIT. */
bool rdb_may_grow(struct rdb_builder *builder, size_t len);
/* The whole of a plain value. Returns NULL, or the problem. */
const char *rdb_build_plain(struct rdb_builder *builder, struct slice value);

/* Unless the input has failed, creates the key. Goes on with `part` until that has called
 * rdb_count_part so many times, and then with `after`. */
void rdb_begin_parts(struct rdb_builder *builder, const struct rdb_input *input, uint64_t count,
                     rdb_step_fn *part, rdb_step_fn *after);

static inline void rdb_count_part(struct rdb_builder *builder, const struct rdb_input *input)
{
    if (rdb_is_ok(input) && --builder->parts_left == 0)
        builder->step = builder->after_parts;
}

/* The last step of a collection. */
rdb_step_fn rdb_end_collection;

/* Takes one element's items and, if the unpacker is still good, stores it. NULL, or the problem. */
typedef const char *rdb_unpack_fn(struct rdb_builder *builder, struct unpacker *unpacker);

/* A short cut: stores all the elements at once. False, with nothing changed, if they are unusual or
 * damaged, and must be taken one by one. */
typedef bool rdb_fill_fn(struct key_ref *ref, struct unpacker unpacker);

/* Reads a part that is one string of packed elements. `fill` may be NULL. */
static inline void rdb_read_packed(struct rdb_builder *builder, struct rdb_input *input,
                                   enum packing packing, rdb_fill_fn *fill, rdb_unpack_fn *unpack)
{
    struct unpacker unpacker = unpacker_open(packing, rdb_take_string(input, &builder->name_room));
    if (fill != NULL && unpacker_has_more(&unpacker) && fill(&builder->ref, unpacker)) {
        if (!rdb_may_grow(builder, entry_value(builder->ref.entry).len))
            rdb_refuse(input, RDB_DOES_NOT_FIT);
    } else {
        while (unpacker_has_more(&unpacker) && rdb_is_ok(input))
            rdb_refuse(input, unpack(builder, &unpacker));
        rdb_refuse(input, unpacker_problem(&unpacker));
    }
    rdb_count_part(builder, input);
}
