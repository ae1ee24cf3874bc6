/* Copies of members, held while a command works out its result. All zeroes is empty. */
#pragma once

#include "node/clients/call.h"
#include "node/types/members/member.h"

struct gathered {
    double score;
    uint64_t note; /* the caller's; an indexed gathering keeps the name's hash here */
    size_t name_offset;
    size_t name_len;
};

struct gathering {
    struct buffer items;
    struct buffer names;
    /* The index, for gathering_merge. Its size is a power of two. */
    uint64_t *slots;
    size_t slot_count;
    size_t indexed_count;
    uint64_t seed; /* set it before merging */
};

static inline size_t gathering_count(const struct gathering *gathering)
{
    return BUFFER_COUNT(&gathering->items, struct gathered);
}

static inline struct gathered *gathering_at(const struct gathering *gathering, size_t position)
{
    return BUFFER_ITEMS(&gathering->items, struct gathered) + position;
}

static inline struct slice gathering_name(const struct gathering *gathering,
                                          const struct gathered *item)
{
    return (struct slice){gathering->names.data + item->name_offset, item->name_len};
}

/* The result is good until the next addition. */
struct gathered *gathering_add(struct gathering *gathering, struct slice name, double score);

/* Adds a member to the gathering that is its context. */
member_fn gather_member;

/* Keeps the first so many items, and all the names. */
void gathering_cut(struct gathering *gathering, size_t count);

typedef double merge_fn(double held, double added);
/* Drops each item added since the last merge whose name was there already, and merges its score. */
void gathering_merge(struct gathering *gathering, merge_fn *merge);
/* Needs a gathering that is all merged. */
bool gathering_has(const struct gathering *gathering, struct slice name);

/* By score, then by name. */
void gathering_sort(struct gathering *gathering);
void gathering_each(const struct gathering *gathering, member_fn *visit, void *context);
/* Replaces the key with a set or sorted set of the members, whose names must differ, or deletes it
 * if there are none. Replies their number. May sort them. */
void gathering_store(struct gathering *gathering, struct call *call, struct slice key,
                     enum value_type type, enum event event);
void gathering_free(struct gathering *gathering);
