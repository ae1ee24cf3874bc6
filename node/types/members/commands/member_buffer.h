/* Copies of members, held while a command works out its result. All zeroes is empty. */
#pragma once

#include "node/types/call/call.h"
#include "node/types/members/storage/member.h"

struct buffered_member {
    double score;
    uint64_t note; /* the caller's; an indexed buffer keeps the name's hash here */
    size_t name_offset;
    size_t name_len;
};

struct member_buffer {
    struct buffer items;
    struct buffer names;
    /* The index, for member_buffer_merge. Its size is a power of two. */
    uint64_t *slots;
    size_t slot_count;
    size_t indexed_count;
    uint64_t seed; /* set it before merging */
};

static inline size_t member_buffer_count(const struct member_buffer *members)
{
    return BUFFER_COUNT(&members->items, struct buffered_member);
}

static inline struct buffered_member *member_buffer_at(const struct member_buffer *members,
                                                       size_t position)
{
    return BUFFER_ITEMS(&members->items, struct buffered_member) + position;
}

static inline struct slice member_buffer_name(const struct member_buffer *members,
                                              const struct buffered_member *item)
{
    return (struct slice){members->names.data + item->name_offset, item->name_len};
}

/* The result is good until the next addition. */
struct buffered_member *member_buffer_add(struct member_buffer *members, struct slice name,
                                          double score);

/* Adds a member to the buffer that is its context. */
member_fn member_buffer_collect;

/* Keeps the first so many items, and all the names. */
void member_buffer_cut(struct member_buffer *members, size_t count);

typedef double merge_fn(double held, double added);
/* Drops each item added since the last merge whose name was there already, and merges its score. */
void member_buffer_merge(struct member_buffer *members, merge_fn *merge);
/* Needs a buffer that is all merged. */
bool member_buffer_has(const struct member_buffer *members, struct slice name);

/* By score, then by name. */
void member_buffer_sort(struct member_buffer *members);
void member_buffer_each(const struct member_buffer *members, member_fn *visit, void *context);
/* Replaces the key with a set or sorted set of the members, whose names must differ, or deletes it
 * if there are none. Replies their number. May sort them. */
void member_buffer_store(struct member_buffer *members, struct call *call, struct slice key,
                         enum value_type type, enum event event);
void member_buffer_free(struct member_buffer *members);
