/* The inside of a table: a segment of buckets that serves one range of hash values.
 * Only the table's own files include this. */
#pragma once

#include "node/store/heap/refs.h"
#include "node/store/table/table.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
    REF_BYTES = REF_BITS / 8,
    SEGMENT_BUCKETS_MAX = SEGMENT_GROUPS * GROUP_BUCKETS,
    TAG_END = 1 << 16,
};

/* One cache line. An entry's tag is the 16 bits of its hash that follow the segment's prefix. It
 * picks the home bucket in hash order, so a segment can be resized without touching entries. */
struct __attribute__((packed)) bucket {
    uint16_t tags[BUCKET_SLOTS]; /* 0 marks a free slot */
    char refs[BUCKET_SLOTS][REF_BYTES];
    uint8_t passed_count;     /* entries that found this bucket full and went on */
    uint8_t passed_filter;    /* a bit for the low bits of their tags */
    char bound[UINT48_BYTES]; /* no entry here has an alarm before this */
};

struct segment {
    uint32_t count;
    uint32_t timed_groups; /* a bit for each that may have an entry with a deadline */
    int64_t group_bounds[SEGMENT_GROUPS];
    struct bucket buckets[];
};

/* A slot of the directory. It says all that is needed to find a bucket. */
struct route {
    uint64_t address : 48;
    uint64_t depth : 8; /* leading bits that the segment's hashes share */
    uint64_t bucket_count : 8;
};

static inline struct segment *route_segment(struct route route)
{
    return (struct segment *)(uintptr_t)route.address; // NOLINT(performance-no-int-to-ptr)
}

static inline size_t route_index(const struct table *table, uint64_t hash)
{
    return hash >> 1 >> (63 - table->depth);
}

/* A segment fills this many adjacent slots. The first one carries its bound. */
static inline size_t route_span(const struct table *table, struct route route)
{
    return (size_t)1 << (table->depth - route.depth);
}

static inline size_t route_first_index(const struct table *table, size_t index)
{
    return index & ~(route_span(table, table->routes[index]) - 1);
}

static inline uint16_t route_tag(struct route route, uint64_t hash)
{
    uint16_t tag = (uint16_t)(hash << route.depth >> 48);
    return tag + (tag == 0);
}

static inline size_t route_home(struct route route, uint16_t tag)
{
    return (size_t)tag * route.bucket_count >> 16;
}

/* The least tag whose home is this bucket, or TAG_END past the last one. */
static inline uint32_t route_first_tag(struct route route, size_t bucket)
{
    return (((uint32_t)bucket << 16) + (uint32_t)route.bucket_count - 1) /
           (uint32_t)route.bucket_count;
}

/* The first hash of that bucket, in the segment of the given hash. Past the last bucket the sum
 * carries into the next prefix, and past the last prefix to 0. */
static inline uint64_t route_first_hash(struct route route, uint64_t hash, size_t bucket)
{
    uint64_t prefix = hash & ~(UINT64_MAX >> route.depth);
    return prefix + ((uint64_t)route_first_tag(route, bucket) << (48 - route.depth));
}

static inline size_t route_next(struct route route, size_t bucket)
{
    return bucket + 1 < route.bucket_count ? bucket + 1 : 0;
}

static inline uint8_t tag_filter_bit(uint16_t tag)
{
    return (uint8_t)(1U << (tag & 7));
}

/* A bit for each slot that has the tag. */
static inline unsigned bucket_matches(const struct bucket *bucket, uint16_t tag)
{
#ifdef __SSE2__
    __m128i equal =
        _mm_cmpeq_epi16(_mm_loadu_si128((const void *)bucket), _mm_set1_epi16((short)tag));
    return (unsigned)_mm_movemask_epi8(_mm_packs_epi16(equal, _mm_setzero_si128()));
#else
    unsigned matches = 0;
    for (unsigned slot = 0; slot < BUCKET_SLOTS; slot++)
        matches |= (unsigned)(bucket->tags[slot] == tag) << slot;
    return matches;
#endif
}

/* A bit for each slot whose tag is from first to last. */
static inline unsigned bucket_between(const struct bucket *bucket, uint16_t first, uint16_t last)
{
#ifdef __SSE2__
    __m128i offsets =
        _mm_sub_epi16(_mm_loadu_si128((const void *)bucket), _mm_set1_epi16((short)first));
    __m128i excess = _mm_subs_epu16(offsets, _mm_set1_epi16((short)(last - first)));
    __m128i zeroes = _mm_setzero_si128();
    return (unsigned)_mm_movemask_epi8(_mm_packs_epi16(_mm_cmpeq_epi16(excess, zeroes), zeroes));
#else
    unsigned matches = 0;
    for (unsigned slot = 0; slot < BUCKET_SLOTS; slot++)
        matches |= (unsigned)(bucket->tags[slot] >= first && bucket->tags[slot] <= last) << slot;
    return matches;
#endif
}

static inline unsigned bucket_occupied(const struct bucket *bucket)
{
    return bucket_matches(bucket, 0) ^ ((1U << BUCKET_SLOTS) - 1);
}

/* Takes the lowest slot out of a set of them. */
static inline unsigned slots_pop(unsigned *slots)
{
    unsigned slot = (unsigned)__builtin_ctz(*slots);
    *slots &= *slots - 1;
    return slot;
}

static inline uint64_t bucket_ref(const struct bucket *bucket, unsigned slot)
{
    uint32_t low;
    memcpy(&low, bucket->refs[slot], sizeof low);
    return (uint64_t)(uint8_t)bucket->refs[slot][sizeof low] << 32 | low;
}

static inline void bucket_set_ref(struct bucket *bucket, unsigned slot, uint64_t ref)
{
    uint32_t low = (uint32_t)ref;
    memcpy(bucket->refs[slot], &low, sizeof low);
    bucket->refs[slot][sizeof low] = (char)(ref >> 32);
}

static inline uint64_t entry_ref(const struct entry *entry)
{
    return heap_ref_of(entry, entry->wide ? entry_size(entry) : sizeof *entry);
}

static inline struct entry *bucket_entry(const struct heap *heap, const struct bucket *bucket,
                                         unsigned slot)
{
    return heap_block_of(heap, bucket_ref(bucket, slot));
}

static inline void bucket_note_passing(struct bucket *bucket, uint16_t tag)
{
    bucket->passed_count += bucket->passed_count < UINT8_MAX;
    bucket->passed_filter |= tag_filter_bit(tag);
}

static inline int64_t bucket_bound(const struct bucket *bucket)
{
    uint64_t bound = uint48_load(bucket->bound);
    return bound == UINT48_MAX ? NO_DEADLINE : (int64_t)bound;
}

/* Alarms beyond 48 bits, after the year 10889, are left to lazy expiry. */
static inline void bucket_set_bound(struct bucket *bucket, int64_t bound_ms)
{
    uint64_t bound = bound_ms < 0 ? 0 : (uint64_t)bound_ms;
    uint48_store(bucket->bound, bound < UINT48_MAX ? bound : UINT48_MAX);
}

struct place {
    size_t bucket;
    unsigned slot;
};

/* A new segment while it is filled. Counting beside the buckets spares a search of each. */
struct filling {
    struct route route;
    uint8_t counts[SEGMENT_BUCKETS_MAX];
    int64_t bounds[SEGMENT_BUCKETS_MAX];
};

/* With a little room to spare for so many entries, or the largest there is. */
void filling_start(struct filling *filling, struct heap *heap, unsigned depth, size_t entry_count);
struct route filling_finish(struct filling *filling, bool may_have_deadlines);

static inline void filling_add(struct filling *filling, uint16_t tag, uint64_t ref,
                               int64_t alarm_ms)
{
    struct route route = filling->route;
    struct bucket *buckets = route_segment(route)->buckets;
    size_t index = route_home(route, tag);
    for (; filling->counts[index] == BUCKET_SLOTS; index = route_next(route, index))
        bucket_note_passing(&buckets[index], tag);
    unsigned slot = filling->counts[index]++;
    buckets[index].tags[slot] = tag;
    bucket_set_ref(&buckets[index], slot, ref);
    filling->bounds[index] = alarm_ms < filling->bounds[index] ? alarm_ms : filling->bounds[index];
}

void segment_free(struct heap *heap, struct route route);
size_t segment_size(struct route route);
/* Takes a free slot for the tag, to be filled by segment_put. */
struct place segment_add(struct route route, uint16_t tag);
/* True if the segment's own bound may have fallen. */
bool segment_put(struct segment *segment, struct place place, const struct entry *entry);
/* Other entries may move. */
void segment_remove(struct route route, struct place gap);
int64_t segment_bound(const struct segment *segment);
void bucket_prefetch_entries(const struct heap *heap, const struct bucket *bucket);

/* From table_resize.c. Both may replace any segment and the directory. */
void table_make_room(struct table *table, uint64_t hash);
void table_shrink(struct table *table, uint64_t hash);
void table_free_directory(struct table *table);

static inline bool segment_is_full(struct route route)
{
    return route_segment(route)->count * 10 >= (uint32_t)route.bucket_count * BUCKET_SLOTS * 9;
}

static inline bool segment_is_sparse(struct route route)
{
    return route_segment(route)->count * 2 <= ((uint32_t)route.bucket_count - 1) * BUCKET_SLOTS;
}
