/* The inside of a table: a segment of buckets that serves one range of hash values.
 * Only the table's own files include this. */
#pragma once

#include "node/store/table/table.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* One cache line. An entry's tag is the 16 bits of its hash that follow the segment's prefix. It
 * picks the home bucket in hash order, so a segment can be resized without touching entries. */
struct __attribute__((packed)) bucket {
    uint16_t tags[BUCKET_SLOTS]; /* 0 marks a free slot */
    uint8_t passed_count;        /* entries that found this bucket full and went on */
    uint8_t passed_filter;       /* a bit for the low bits of their tags */
    char entries[BUCKET_SLOTS][UINT48_BYTES];
    char bound[UINT48_BYTES]; /* no entry here has an alarm before this */
};

struct segment {
    size_t count;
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
    return (unsigned)_mm_movemask_epi8(_mm_packs_epi16(equal, equal)) & ((1U << BUCKET_SLOTS) - 1);
#else
    unsigned matches = 0;
    for (unsigned slot = 0; slot < BUCKET_SLOTS; slot++)
        matches |= (unsigned)(bucket->tags[slot] == tag) << slot;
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

static inline struct entry *bucket_entry(const struct bucket *bucket, unsigned slot)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return (struct entry *)(uintptr_t)uint48_load(bucket->entries[slot]);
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

/* An empty segment with room to spare for so many entries, or the largest there is. */
struct route segment_create(struct heap *heap, unsigned depth, size_t entry_count);
void segment_free(struct heap *heap, struct route route);
size_t segment_size(struct route route);
/* True if the segment's own bound may have fallen. */
bool segment_add(struct route route, uint16_t tag, struct entry *entry, int64_t alarm_ms);
bool segment_lower_bound(struct segment *segment, size_t bucket, int64_t alarm_ms);
int64_t segment_bound(const struct segment *segment);
void segment_prefetch_entries(struct route route);

/* From table_resize.c. Both may replace any segment and the directory. */
void table_make_room(struct table *table, uint64_t hash);
void table_shrink(struct table *table, uint64_t hash);
void table_free_directory(struct table *table);

static inline bool segment_is_full(struct route route)
{
    return route_segment(route)->count * 6 >= (size_t)route.bucket_count * BUCKET_SLOTS * 5;
}

static inline bool segment_is_sparse(struct route route)
{
    return route_segment(route)->count < (size_t)route.bucket_count * 2;
}
