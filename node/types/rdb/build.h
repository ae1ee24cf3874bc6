/* Makes stored values from what the RDB reader finds. */
#pragma once

#include "node/store/keyspace/key.h"
#include "proto/rdb/read.h"

/* The context of the visitor below. Set the first two before each value. A collection without
 * elements leaves the key absent. */
struct rdb_builder {
    struct key_ref ref;
    int64_t deadline_ms;

    /* Optional, for a single value: is asked as that grows, and may end the reading. */
    bool (*fits)(void *context, size_t value_bytes);
    void *fits_context;

    size_t value_bytes;
    size_t allowed_bytes;
    struct stream_group *group;
    struct buffer held;
    struct buffer held_texts;
    size_t run_count;
};

/* The problem after `fits` has said no. */
extern const char RDB_DOES_NOT_FIT[];

/* For values only: a reader of files adds the other functions to a copy. Collections need a store
 * that nobody observes. */
extern const struct rdb_visitor rdb_builder_visitor;
void rdb_builder_free(struct rdb_builder *builder);

/* Holds the entries that Redis's XNACK has released, until they are claimed. */
struct stream_consumer *rdb_nameless_consumer(struct key_ref *ref, struct stream_group *group);

/* Both free the builder. The first replaces its key with the payload's value, and returns NULL; or
 * returns a problem and has changed nothing. The second finds the same problems, and stores
 * nothing. */
const char *rdb_restore(struct rdb_builder *builder, struct rdb_payload payload);
const char *rdb_check(struct rdb_builder *builder, struct rdb_payload payload);
