/* Entries by key, with an index of their deadlines. The keyspace and large collections use it.
 *
 * A directory maps the leading bits of a hash to a segment of at most a few hundred entries.
 * Segments grow, split, shrink and merge one at a time, so no operation takes long. */
#pragma once

#include "node/store/table/entry.h"
#include "node/store/table/min_tree.h"
#include "node/store/table/random.h"

enum {
    BUCKET_SLOTS = 8,
    GROUP_BUCKETS = 8,
    SEGMENT_GROUPS = 15,
    DUE_GROUPS_MAX = 16,
    TABLE_SWEEP_MAX = GROUP_BUCKETS * BUCKET_SLOTS,
    TABLE_DUE_MAX = DUE_GROUPS_MAX * GROUP_BUCKETS * BUCKET_SLOTS,
};

/* May be moved by assignment. It holds no memory while it is empty. */
struct table {
    struct route *routes;
    unsigned depth;
    unsigned deepest_count; /* segments that fill only one slot of the directory */
    uint64_t seed;
    size_t count;
    struct heap *heap;
    struct min_tree bounds;
    size_t segment_bytes;
    size_t released_routes;
};

/* Must not change the table that it is called for. */
typedef void entry_fn(void *context, struct entry *entry);

void table_init(struct table *table, struct heap *heap, uint64_t seed);
/* Spares an empty table its growth in steps. That many entries, at least one, must follow at once.
 */
void table_reserve(struct table *table, size_t count);
uint64_t table_hash(const struct table *table, struct slice key);

struct entry *table_find(const struct table *table, struct slice key, uint64_t hash);
/* The key must be absent. */
void table_insert(struct table *table, uint64_t hash, struct entry *entry);
/* Does not free the entry. */
void table_remove(struct table *table, uint64_t hash, const struct entry *entry);
/* Puts an entry in the place of an old one, which is not freed yet. Also call it, with one entry
 * for both, when its alarm has become earlier. */
void table_update(struct table *table, uint64_t hash, const struct entry *old, struct entry *entry);
/* Changes the value's length and the deadline, and keeps the flags and the value's first kept_len
 * bytes. The entry may move. */
struct entry *table_reshape(struct table *table, uint64_t hash, struct entry *entry,
                            size_t value_len, int64_t deadline_ms, size_t kept_len);

/* The two steps of a lookup, to overlap the cache misses of several. The second returns the likely
 * entry, or NULL. */
void table_prefetch_bucket(const struct table *table, uint64_t hash);
struct entry *table_prefetch_entry(const struct table *table, uint64_t hash);

/* What the first steps of a lookup have found out. */
struct table_guess {
    const struct table *table;
    struct slice key;
    uint64_t hash;
    struct entry *entry; /* likely to be the key's, or NULL */
};

enum {
    TABLE_GUESSES_MAX = 32,
    /* Hashing a longer name once more would cost more than the cache miss. */
    PREFETCHED_NAME_MAX = 256,
};

/* Both steps for up to that many lookups, of which the table and key are given. */
void table_guess_all(struct table_guess *guesses, size_t count);

/* Visits a few entries, in order of their hashes' buckets, and returns the next cursor; 0 starts
 * and ends a scan. An entry that is there from start to end is visited, however the table changes
 * between calls; it is visited twice only if the table shrinks. Cursors fit 48 bits. */
uint64_t table_scan(const struct table *table, uint64_t cursor, entry_fn *visit, void *context);
/* The same, more slowly, for entries that are much work each: it seldom visits more than one. */
uint64_t table_scan_one(const struct table *table, uint64_t cursor, entry_fn *visit, void *context);
/* Goes on, for less than a bucket, to a cursor that ends in so many zeroes that its mirror image
 * is below the number of buckets, give or take a factor for uneven segments. Clients get that. */
uint64_t table_scan_to_round_cursor(const struct table *table, uint64_t cursor, entry_fn *visit,
                                    void *context);
/* A cursor's 48 bits in reverse order. */
uint64_t table_cursor_mirrored(uint64_t cursor);
bool table_scan_has_passed(uint64_t cursor, uint64_t hash);
/* Every entry once, faster than a scan. */
void table_each(const struct table *table, entry_fn *visit, void *context);
/* Fetches the entries of the next few buckets, or those of them that have a deadline, and returns
 * how many. The cursor is 0 at the start and end of a round. The table must not be empty. */
size_t table_sweep(struct table *table, uint64_t *cursor, bool only_timed,
                   struct entry *entries[TABLE_SWEEP_MAX]);
/* Nearly uniform. NULL if the table is empty. */
struct entry *table_random(const struct table *table, struct random *random);
/* The table's own memory, without the entries. */
size_t table_overhead_bytes(const struct table *table);

/* Takes the table apart in slices: hands entries to release, which frees them, and takes each off
 * *steps. True once the table is empty. Until then only this call may be made on it. */
bool table_release(struct table *table, entry_fn *release, void *context, size_t *steps);

/* Relocates some of a segment's entries, the segment with its first, and the directory with the
 * very first. Returns the next cursor; 0 starts and ends. visit gets each entry, and returns it, or
 * a copy that replaces it. Entries, and the bytes moved, are taken off *steps. Some may be missed
 * if the table changes between calls. */
typedef struct entry *relocate_fn(void *context, struct entry *entry);
uint64_t table_compact(struct table *table, uint64_t cursor, relocate_fn *visit, void *context,
                       size_t *steps);

/* No entry has an alarm before this. */
static inline int64_t table_next_alarm(const struct table *table)
{
    return min_tree_minimum(&table->bounds);
}

/* Finds some entries whose alarm is before now_ms, and forgets their alarms: the caller removes
 * each, or calls table_update for it. May find none though more are due; table_next_alarm tells. */
size_t table_take_due(struct table *table, int64_t now_ms, struct entry *due[TABLE_DUE_MAX]);
/* Visits the entries whose alarm is before now_ms, and changes nothing. Stops after about so many
 * groups of buckets with such entries, and returns the share of the table that it got through. */
double table_each_due(const struct table *table, int64_t now_ms, size_t groups_max, entry_fn *visit,
                      void *context);
