/* Finding and changing one key. Every call that changes the data emits that change. */
#pragma once

#include "node/store/keyspace/moment.h"
#include "node/store/keyspace/value.h"

/* A key that was looked up. It stays good while other keys change, but not when this key changes
 * through another key_ref. The name is borrowed, and must not lie inside the entry if the key is
 * to be changed. */
struct key_ref {
    struct store *store;
    unsigned database;
    struct slice key;
    uint64_t hash;
    struct entry *entry; /* NULL if the key is absent */
};

/* Whatever is stored, expired or not: for applying and sending the stream. */
static inline struct key_ref key_find_stored(struct store *store, unsigned database,
                                             struct slice key)
{
    const struct table *keys = &store->databases[database].keys;
    uint64_t hash = table_hash(keys, key);
    return (struct key_ref){store, database, key, hash, table_find(keys, key, hash)};
}

static inline __attribute__((always_inline)) struct key_ref
key_find_guessed(struct store *store, unsigned database, struct slice key)
{
    const struct table *keys = &store->databases[database].keys;
    const struct table_guess *guess = store->guess;
    if (guess->key.data != key.data || guess->key.len != key.len || guess->table != keys)
        return key_find_stored(store, database, key);
    store->guess++;
    struct entry *entry = guess->entry;
    if (store->guessed_moves != store->entry_moves || entry == NULL || !entry_has_key(entry, key))
        entry = table_find(keys, key, guess->hash);
    return (struct key_ref){store, database, key, guess->hash, entry};
}

/* For key_find: what is left to see of an entry whose alarm has passed. */
struct entry *key_settle_alarm(struct store *store, unsigned database, struct slice key);

/* The one lookup that commands use. An expired key is deleted, hidden or served, by the store's
 * rule. It counts neither as a use of the key nor as a hit. */
static inline __attribute__((always_inline)) struct key_ref
key_find(struct store *store, unsigned database, struct slice key)
{
    struct key_ref ref = key_find_guessed(store, database, key);
    if (ref.entry != NULL && store->now_ms > entry_alarm(ref.entry))
        ref.entry = key_settle_alarm(store, database, key);
    return ref;
}
/* The name lies inside the entry, so the key may be deleted through it but not changed. */
struct key_ref key_of_entry(struct store *store, unsigned database, struct entry *entry);

/* Past its deadline, or with every member past theirs. */
bool key_is_expired(const struct entry *entry, int64_t now_ms);
/* Members with a deadline before this are hidden. A naive replica hides none. */
int64_t key_hiding_time(const struct store *store);

/* These replace whatever the key held. The value must not lie inside the key's own entry. */
void key_set_string(struct key_ref *ref, struct slice value, int64_t deadline_ms, enum event event);
/* Takes over an entry_create of this key, whose value the caller has filled in. */
void key_adopt_string(struct key_ref *ref, struct entry *entry, enum event event);
/* An empty collection. Fill it, then call key_changed. */
void key_create(struct key_ref *ref, enum value_type type, int64_t deadline_ms);

/* These need the key to exist. */
void key_delete(struct key_ref *ref, enum event event);
void key_set_deadline(struct key_ref *ref, int64_t deadline_ms, enum event event);
/* Sets a deadline that a client gave. One that has come already deletes the key. */
void key_expire_at(struct key_ref *ref, int64_t deadline_ms);
/* Both replace whatever target held. It must be another key. */
void key_rename(struct key_ref *source, struct key_ref *target, enum event event);
void key_copy(const struct key_ref *source, struct key_ref *target);

/* Moves a collection of the same name from a store that shares the heap, replacing whatever target
 * held. Emits the changes that would have built it; unless store_wants_contents, only the first. */
void key_adopt(struct key_ref *target, struct key_ref *source);

void key_announce(const struct key_ref *ref, enum event event);
/* Ends a command's changes to a collection: announces them, and deletes it if it is empty. */
void key_changed(struct key_ref *ref, enum event event);

/* Deletes an expired key, or removes some of its expired members. Returns how many things went. */
size_t key_expire(struct key_ref *ref, uint64_t *deleted_count);

/* For value types. */

/* Must come before every change of a value in place, so that a snapshot gets the value first.
 * Nothing moves. */
static inline void key_before_edit(const struct key_ref *ref)
{
    if (__builtin_expect(ref->store->moment != NULL, 0))
        moment_before_edit(ref->store->moment, ref->database, ref->hash, ref->entry);
}

/* Fills in the database and key, and emits. */
static inline void key_emit(const struct key_ref *ref, struct change change)
{
    change.database = ref->database;
    change.key = ref->key;
    store_emit(ref->store, &change);
}

/* Keeps as many of the value's bytes as fit, and returns where they are now. ref->entry may move.
 * Emits nothing. */
char *key_resize_value(struct key_ref *ref, size_t value_len);
/* Replaces removed_len bytes at offset with a gap of inserted_len, which it returns. Likewise. */
char *key_splice_value(struct key_ref *ref, size_t offset, size_t removed_len, size_t inserted_len);
/* Sets timed_members, and the bound in the value's first bytes, which must be there. */
void key_set_members_bound(const struct key_ref *ref, int64_t bound_ms);
/* Has the deadline index look at the entry again. */
void key_note_alarm(const struct key_ref *ref);
