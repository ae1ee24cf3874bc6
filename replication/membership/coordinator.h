/* The coordinator as a node sees it: values under the cluster's prefix, each with the revision of
 * its last change, which change by transactions. The server reaches etcd for it, and the simulation
 * a model. Keys here are without the prefix and its slash, such as "shards/main". */
#pragma once

#include "proto/slice.h"

/* The cluster's key is next to the records, so that one range has both and no report. */
#define CLUSTER_KEY "shards"
#define SHARD_KEY_PREFIX CLUSTER_KEY "/"
#define REPORT_KEY_PREFIX "members/"

struct coordinator_entry {
    struct slice key;
    struct slice value;
    int64_t revision;
    bool is_deleted; /* only in a change */
};

static inline bool entry_is_report(const struct coordinator_entry *entry)
{
    struct slice prefix = SLICE(REPORT_KEY_PREFIX);
    return entry->key.len > prefix.len && memcmp(entry->key.data, prefix.data, prefix.len) == 0;
}

#define ANY_REVISION INT64_MIN

struct coordinator_write {
    struct slice key;
    int64_t revision;   /* that the key must have, or ANY_REVISION; 0 if it must not exist */
    struct slice value; /* without an address, the key is only compared */
    bool deletes;
};

enum transaction_outcome {
    TRANSACTION_DONE,
    TRANSACTION_CONFLICT, /* a revision was not as given, so nothing was written */
    TRANSACTION_UNKNOWN,  /* it may have been carried out, or be so at any later time */
};

/* Called from the host's loop, never from within a call of `struct coordinator`. The arguments last
 * for the call only. */
struct coordinator_listener {
    void *context;
    /* The cluster's key, all records and the reports of this node's shard, by a linearizable read:
     * at the start, and whenever the watch cannot be resumed or the store's revision has gone back.
     * `local_host` is this machine's address on the way to the coordinator. */
    void (*on_snapshot)(void *context, const struct coordinator_entry *entries, size_t count,
                        struct slice local_host);
    /* What one transaction changed. They come in order and without gaps after a snapshot, but any
     * time late, and so also after the outcome of that or a later transaction. Reports come apart
     * from the rest, and either may be ahead. */
    void (*on_changes)(void *context, const struct coordinator_entry *entries, size_t count);
    /* Once for each transaction. Unless the outcome is unknown, `entries` has those of its keys
     * that exist after it. */
    void (*on_outcome)(void *context, uint64_t id, enum transaction_outcome outcome,
                       const struct coordinator_entry *entries, size_t count);
    /* Why the coordinator cannot be used, in words for an operator, or "" once it can again. */
    void (*on_trouble)(void *context, const char *trouble);
};

struct coordinator {
    void *context;
    /* Reads and watches from now on. */
    void (*start)(void *context, const struct coordinator_listener *listener);
    /* All of the writes or none. It is sent at most once, and several may be under way. */
    void (*transact)(void *context, uint64_t id, const struct coordinator_write *writes,
                     size_t count);
};
