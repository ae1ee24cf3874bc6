/* Writes a moment's keys as drafts of an RDB file, which a worker then compresses. */
#pragma once

#include "node/store/keyspace/moment.h"
#include "proto/rdb/write.h"
#include "replication/replication.h"

struct draft {
    STAILQ_ENTRY(draft) next;
    struct buffer bytes;
    struct buffer spans;
};

STAILQ_HEAD(draft_list, draft);

void draft_list_free(struct draft_list *list);

struct drafts;

enum draft_scope {
    DRAFT_ALL_KEYS,   /* with the state of the slots, for this node to load */
    DRAFT_OWNED_KEYS, /* without those that a move has staged or left behind */
};

/* Starts the store's moment, whose steps are the caller's to make. Without a state, the file says
 * nothing of lapse's position, its dates go by the store's offset, and nothing is packed. */
struct drafts *drafts_start(struct store *store, enum rdb_version version_max,
                            const struct stored_state *state, enum draft_scope scope);
/* The moment must be over, or abandoned. */
void drafts_destroy(struct drafts *drafts);

/* Moves those that are ready to the list until it has enough, and returns their size. `is_over`
 * once the moment is. */
size_t drafts_take(struct drafts *drafts, struct draft_list *list, bool is_over,
                   size_t enough_bytes);
size_t drafts_ready_bytes(const struct drafts *drafts);
/* With those that wait for the end of a large value. */
size_t drafts_bytes(const struct drafts *drafts);
/* The lowest that holds what has been written so far. */
enum rdb_version drafts_version(const struct drafts *drafts);

struct key_progress {
    size_t done;
    size_t total;
};

struct key_progress drafts_progress(const struct drafts *drafts);
