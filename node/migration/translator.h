/* Turns a store's changes into the commands that Redis would send to its replicas. */
#pragma once

#include "node/types/descriptor/translation.h"

struct noted_key {
    bool is_set;
    unsigned database;
    struct buffer name;
};

struct translator {
    struct store *store;
    struct translation translation;
    unsigned database; /* that is selected */
    size_t unit_at;
    bool is_in_transaction;
    struct noted_key vacant; /* an empty collection, which the replica lacks */
    struct noted_key stale;  /* is to be sent whole, and its changes are passed over till then */
    /* SET's last words, which the writes of one millisecond mostly share. */
    struct reply date_option;
    int64_t option_date_ms;
};

/* The placeholder must be unpredictable, and outlive the translator. */
void translator_init(struct translator *translator, struct store *store, struct slice placeholder);
void translator_free(struct translator *translator);

/* Takes each change just after it is made. */
void translator_add(struct translator *translator, const struct change *change);
/* The changes since the last call take effect together. */
void translator_end_unit(struct translator *translator);
/* For a new reader, between units: the next command says which database it is for. */
void translator_forget_database(struct translator *translator);

static inline size_t translator_size(const struct translator *translator)
{
    return translator->translation.out.bytes.len;
}

/* Gives up the commands so far, which are valid until the next change. A unit may be open. */
struct slice translator_take(struct translator *translator);
