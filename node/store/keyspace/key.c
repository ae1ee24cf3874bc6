#include "node/store/keyspace/key.h"

#include "node/store/keyspace/slot_state.h"
#include "node/store/keyspace/usage.h"

static inline struct table *table_of(const struct key_ref *ref)
{
    return &ref->store->databases[ref->database].keys;
}

static inline void recount_deadline(const struct key_ref *ref, int64_t old_ms, int64_t new_ms)
{
    struct database *database = &ref->store->databases[ref->database];
    if (new_ms < old_ms)
        min_tree_lower(&ref->store->alarms, ref->database, new_ms);
    if (old_ms != NO_DEADLINE) {
        ref->store->deadline_count--;
        database->deadline_count--;
        database->deadline_sum_ms -= old_ms;
    }
    if (new_ms != NO_DEADLINE) {
        ref->store->deadline_count++;
        database->deadline_count++;
        database->deadline_sum_ms += new_ms;
    }
}

static inline void recount_timed_members(const struct key_ref *ref, const struct entry *entry,
                                         int step)
{
    if (entry_members_deadline(entry) == NO_DEADLINE)
        return;
    ref->store->databases[ref->database].timed_collection_count += (size_t)step;
    if (step > 0)
        min_tree_lower(&ref->store->alarms, ref->database, entry_members_deadline(entry));
}

struct key_ref key_of_entry(struct store *store, unsigned database, struct entry *entry)
{
    struct slice key = entry_key(entry);
    uint64_t hash = table_hash(&store->databases[database].keys, key);
    return (struct key_ref){store, database, key, hash, entry};
}

bool key_is_expired(const struct entry *entry, int64_t now_ms)
{
    return now_ms > entry_deadline(entry) ||
           (now_ms > entry_members_deadline(entry) &&
            value_ops_of(entry->type)->count_live_members(entry, now_ms) == 0);
}

int64_t key_hiding_time(const struct store *store)
{
    return store->expiry_rule == EXPIRY_SERVE ? INT64_MIN : store->now_ms;
}

size_t key_expire(struct key_ref *ref, uint64_t *deleted_count)
{
    struct store *store = ref->store;
    if (store->now_ms <= entry_deadline(ref->entry)) {
        size_t removed = value_ops_of(ref->entry->type)->expire_members(ref);
        store->stats.expired_members += removed;
        return removed;
    }
    if (store->before_expiry != NULL)
        store->before_expiry(store->before_expiry_context, ref->database, ref->entry);
    key_delete(ref, EVENT_EXPIRED);
    ++*deleted_count;
    return 1;
}

struct entry *key_settle_alarm(struct store *store, unsigned database, struct slice key)
{
    struct key_ref ref = key_find_stored(store, database, key);
    if (store->expiry_rule == EXPIRY_DELETE && !store_freezes(store, key)) {
        key_expire(&ref, &store->stats.expired_lazily);
        /* Too many members to remove one by one, and none alive. */
        if (ref.entry != NULL && key_is_expired(ref.entry, store->now_ms)) {
            key_announce(&ref, value_ops_of(ref.entry->type)->members_expired_event);
            key_delete(&ref, EVENT_DEL);
        }
        return ref.entry;
    }
    if (!key_is_expired(ref.entry, store->now_ms))
        return ref.entry;
    if (store->expiry_rule == EXPIRY_SERVE) {
        store->stats.expired_reads_served++;
        return ref.entry;
    }
    store->stats.expired_reads_hidden++;
    return NULL;
}

static inline struct entry *unless_kept(const struct key_ref *ref, struct entry *old)
{
    struct moment *moment = ref->store->moment;
    return __builtin_expect(moment == NULL, 1)
               ? old
               : moment_replace(moment, ref->database, ref->hash, old, ref->entry);
}

/* Puts entry in the key's place. Returns what was there, unless a snapshot keeps that, for the
 * caller to reclaim once the change is emitted, since the change may borrow from it. */
static struct entry *install(struct key_ref *ref, struct entry *entry)
{
    struct entry *old = ref->entry;
    recount_deadline(ref, old != NULL ? entry_deadline(old) : NO_DEADLINE, entry_deadline(entry));
    recount_timed_members(ref, entry, 1);
    if (old != NULL) {
        recount_timed_members(ref, old, -1);
        entry->usage = old->usage;
        table_update(table_of(ref), ref->hash, old, entry);
        ref->store->entry_moves++;
    } else {
        usage_start(ref->store, entry, ref->hash);
        table_insert(table_of(ref), ref->hash, entry);
        ref->store->key_count++;
        if (table_of(ref)->count == 1)
            store_note_database(ref->store, ref->database);
    }
    ref->entry = entry;
    return unless_kept(ref, old);
}

static struct entry *uninstall(struct key_ref *ref)
{
    struct entry *old = ref->entry;
    recount_deadline(ref, entry_deadline(old), NO_DEADLINE);
    recount_timed_members(ref, old, -1);
    table_remove(table_of(ref), ref->hash, old);
    ref->store->key_count--;
    ref->store->entry_moves++;
    if (table_of(ref)->count == 0)
        store_note_database(ref->store, ref->database);
    ref->entry = NULL;
    return unless_kept(ref, old);
}

static inline void emit_and_reclaim(const struct key_ref *ref, struct change change,
                                    struct entry *old)
{
    key_emit(ref, change);
    if (old != NULL)
        reclaim_entry(ref->store->reclaimer, old);
}

static inline void reshape_entry(struct key_ref *ref, size_t value_len, int64_t deadline_ms,
                                 size_t kept_len)
{
    struct entry *entry =
        table_reshape(table_of(ref), ref->hash, ref->entry, value_len, deadline_ms, kept_len);
    ref->store->entry_moves += entry != ref->entry;
    ref->entry = entry;
}

static inline void reshape(struct key_ref *ref, size_t value_len, int64_t deadline_ms,
                           size_t kept_len)
{
    recount_deadline(ref, entry_deadline(ref->entry), deadline_ms);
    reshape_entry(ref, value_len, deadline_ms, kept_len);
}

void key_set_string(struct key_ref *ref, struct slice value, int64_t deadline_ms, enum event event)
{
    bool adds_key = ref->entry == NULL;
    struct entry *old = NULL;
    if (!adds_key && entry_is_plain(ref->entry) && ref->store->moment == NULL)
        reshape(ref, value.len, deadline_ms, 0);
    else
        old = install(ref, entry_create(ref->store->heap, ref->key, value.len, deadline_ms));
    slice_copy_to(entry_value_bytes(ref->entry), value);
    emit_and_reclaim(ref,
                     (struct change){.kind = CHANGE_SET,
                                     .event = event,
                                     .value = value,
                                     .number = deadline_ms,
                                     .adds_key = adds_key},
                     old);
}

void key_adopt_string(struct key_ref *ref, struct entry *entry, enum event event)
{
    bool adds_key = ref->entry == NULL;
    struct entry *old = install(ref, entry);
    emit_and_reclaim(ref,
                     (struct change){.kind = CHANGE_SET,
                                     .event = event,
                                     .value = entry_value(entry),
                                     .number = entry_deadline(entry),
                                     .adds_key = adds_key},
                     old);
}

void key_create(struct key_ref *ref, enum value_type type, int64_t deadline_ms)
{
    struct entry *entry = entry_create(ref->store->heap, ref->key, 0, deadline_ms);
    entry->type = type;
    bool adds_key = ref->entry == NULL;
    struct entry *old = install(ref, entry);
    emit_and_reclaim(
        ref,
        (struct change){
            .kind = CHANGE_CREATE, .number = deadline_ms, .detail = type, .adds_key = adds_key},
        old);
}

void key_delete(struct key_ref *ref, enum event event)
{
    emit_and_reclaim(ref, (struct change){.kind = CHANGE_DELETE, .event = event}, uninstall(ref));
}

void key_set_deadline(struct key_ref *ref, int64_t deadline_ms, enum event event)
{
    key_before_edit(ref);
    size_t value_len = entry_value(ref->entry).len;
    reshape(ref, value_len, deadline_ms, value_len);
    key_emit(ref, (struct change){.kind = CHANGE_DEADLINE, .event = event, .number = deadline_ms});
}

void key_expire_at(struct key_ref *ref, int64_t deadline_ms)
{
    if (deadline_ms <= key_hiding_time(ref->store))
        key_delete(ref, EVENT_DEL);
    else
        key_set_deadline(ref, deadline_ms > 0 ? deadline_ms : 0, EVENT_EXPIRE);
}

void key_rename(struct key_ref *source, struct key_ref *target, enum event event)
{
    struct heap *heap = source->store->heap;
    key_before_edit(source);
    struct entry *moved = uninstall(source);
    uint32_t usage = moved->usage;
    if (!slice_equal(source->key, target->key))
        moved = entry_rename(heap, moved, target->key);
    struct entry *old = install(target, moved);
    moved->usage = usage;
    emit_and_reclaim(source,
                     (struct change){.kind = CHANGE_RENAME,
                                     .event = event,
                                     .member = target->key,
                                     .detail = target->database,
                                     .adds_key = true},
                     old);
}

void key_copy(const struct key_ref *source, struct key_ref *target)
{
    struct heap *heap = source->store->heap;
    struct entry *copy = entry_clone(heap, source->entry, target->key);
    if (copy->indirect)
        value_ops_of(copy->type)->duplicate(heap, copy);
    emit_and_reclaim(source,
                     (struct change){.kind = CHANGE_COPY,
                                     .member = target->key,
                                     .detail = target->database,
                                     .adds_key = true},
                     install(target, copy));
}

static void emit_to_store(void *store, const struct change *change)
{
    store_emit(store, change);
}

void key_adopt(struct key_ref *target, struct key_ref *source)
{
    bool adds_key = target->entry == NULL;
    struct entry *entry = uninstall(source);
    struct entry *old = install(target, entry);
    emit_and_reclaim(target,
                     (struct change){.kind = CHANGE_CREATE,
                                     .number = entry_deadline(entry),
                                     .detail = entry->type,
                                     .adds_key = adds_key},
                     old);
    if (!store_wants_contents(target->store))
        return;
    struct walk_sink sink = {emit_to_store, target->store, target->database, target->key,
                             INT64_MAX};
    struct value_cursor cursor = {0};
    while (!value_ops_of(entry->type)->walk(entry, &cursor, &sink))
        continue;
}

void key_announce(const struct key_ref *ref, enum event event)
{
    key_emit(ref, (struct change){.kind = CHANGE_EVENT, .event = event});
}

void key_changed(struct key_ref *ref, enum event event)
{
    if (event != EVENT_NONE)
        key_announce(ref, event);
    const struct value_ops *ops = value_ops_of(ref->entry->type);
    if (ops->is_empty != NULL && ops->is_empty(ref->entry))
        key_delete(ref, EVENT_DEL);
}

char *key_resize_value(struct key_ref *ref, size_t value_len)
{
    size_t old_len = entry_value(ref->entry).len;
    reshape_entry(ref, value_len, entry_deadline(ref->entry),
                  old_len < value_len ? old_len : value_len);
    return entry_value_bytes(ref->entry);
}

char *key_splice_value(struct key_ref *ref, size_t offset, size_t removed_len, size_t inserted_len)
{
    size_t old_len = entry_value(ref->entry).len;
    size_t new_len = old_len - removed_len + inserted_len;
    size_t tail_len = old_len - offset - removed_len;
    char *bytes =
        new_len > old_len ? key_resize_value(ref, new_len) : entry_value_bytes(ref->entry);
    if (new_len != old_len && tail_len > 0)
        memmove(bytes + offset + inserted_len, bytes + offset + removed_len, tail_len);
    return (new_len < old_len ? key_resize_value(ref, new_len) : bytes) + offset;
}

void key_set_members_bound(const struct key_ref *ref, int64_t bound_ms)
{
    bool is_earlier = bound_ms < entry_members_deadline(ref->entry);
    recount_timed_members(ref, ref->entry, -1);
    memcpy(entry_value_bytes(ref->entry), &bound_ms, sizeof bound_ms);
    ref->entry->timed_members = true;
    recount_timed_members(ref, ref->entry, 1);
    if (is_earlier)
        key_note_alarm(ref);
}

void key_note_alarm(const struct key_ref *ref)
{
    table_update(table_of(ref), ref->hash, ref->entry, ref->entry);
    min_tree_lower(&ref->store->alarms, ref->database, entry_alarm(ref->entry));
}
