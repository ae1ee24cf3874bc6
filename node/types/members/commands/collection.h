/* What the commands of hashes, sets and sorted sets share. Their key is argument 1. */
#pragma once

#include "node/types/call/call.h"
#include "node/types/members/storage/members.h"

/* One command's changes to a collection. Its event is announced once, if anything changed. */
struct edit {
    struct key_ref ref;
    enum event event;
    size_t count; /* of changes */
    bool is_announced;
};

/* is_last: no change can follow, so this one carries the event. */
static inline void edit_put(struct edit *edit, struct member *member, bool is_last)
{
    members_put_announcing(&edit->ref, member, is_last ? edit->event : EVENT_NONE);
    edit->count++;
    edit->is_announced = is_last;
}

static inline void edit_remove(struct edit *edit, struct member *member, bool is_last)
{
    members_remove_announcing(&edit->ref, member, is_last ? edit->event : EVENT_NONE);
    edit->count++;
    edit->is_announced = is_last;
}

/* Also deletes the collection if it is empty. */
static inline void edit_end(struct edit *edit)
{
    if (edit->count > 0)
        key_changed(&edit->ref, edit->is_announced ? EVENT_NONE : edit->event);
}

/* In place of removing every member and edit_end. A large value is then freed in slices. */
static inline void edit_remove_all(struct edit *edit)
{
    key_announce(&edit->ref, edit->event);
    key_delete(&edit->ref, EVENT_DEL);
}

/* The members that a reader sees: none if the key is absent. */
static inline size_t collection_size(const struct key_ref *ref)
{
    return ref->entry != NULL ? members_count(ref->entry, key_hiding_time(ref->store)) : 0;
}

/* Call before each lookup of a loop over every step-th argument from first on, so that the cache
 * misses of several overlap. */
static inline void collection_look_ahead(const struct call *call, const struct key_ref *ref,
                                         size_t first, size_t at, size_t step)
{
    if (at + step < call->argc && (at - first) % (step * MEMBERS_PREFETCH_MAX) == 0 &&
        ref->entry != NULL)
        members_prefetch(ref->entry, call->argv + at, (call->argc - at + step - 1) / step, step);
}

/* Each writes a member to the struct reply that is its context. A pair is an array of the two. */
member_fn list_name, list_value, list_name_and_value, list_value_pair, list_name_and_score,
    list_score_pair;

/* Writes the header of an array of so many members, and returns what writes one. Details are their
 * values or scores, which RESP3 pairs with the names and RESP2 does not. */
member_fn *collection_begin(struct reply *reply, enum value_type type, size_t count,
                            bool with_details);
/* The header, then every member that a reader sees. */
void collection_reply_all(struct call *call, const struct key_ref *ref, enum aggregate kind,
                          member_fn *list);

/* For a command that stores a result of so many members, and replies that number. Replaces the key
 * with a collection to be filled, or else deletes it and is false. */
bool collection_replace(struct call *call, struct slice key, enum value_type type, size_t count,
                        struct key_ref *ref);

/* Whole commands. */

/* HLEN, SCARD, ZCARD. */
void collection_count(struct call *call, enum value_type type);
/* HDEL, SREM, ZREM. */
void collection_remove(struct call *call, enum value_type type, enum event event);
/* HRANDFIELD, SRANDMEMBER, ZRANDMEMBER. details is the option that asks for them, if any. */
void collection_draw(struct call *call, enum value_type type, const char *details);
/* HSCAN, SSCAN, ZSCAN. */
void collection_scan(struct call *call, enum value_type type);
