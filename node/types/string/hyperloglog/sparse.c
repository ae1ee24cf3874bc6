#include "node/types/string/hyperloglog/sparse.h"

enum {
    SHORT_ZEROES_MAX = 64,
    VALUE_MAX = 32,
    VALUE_RUN_MAX = 4,
    SPLIT_BYTES_MAX = 5,
    /* Redis joins runs this far from a change. Joining more would give other bytes. */
    JOIN_STEPS = 5,
    BLOCK_BYTES = 16,
};

typedef int8_t block_bytes __attribute__((vector_size(BLOCK_BYTES), aligned(1), may_alias));
typedef uint16_t block_pairs __attribute__((vector_size(BLOCK_BYTES)));
typedef uint64_t block_words __attribute__((vector_size(BLOCK_BYTES)));

/* The start of a run. */
struct place {
    size_t offset;
    unsigned first_register;
};

/* The first byte of a long run does, and the second may. */
#define LOOKS_LIKE_HEAD(byte) ((byte) >= 0x40)

/* Of the run that holds this byte. */
static inline size_t run_offset_around(struct slice body, size_t offset)
{
    size_t first_alike = offset;
    while (first_alike > 0 && LOOKS_LIKE_HEAD((int8_t)body.data[first_alike - 1]))
        first_alike--;
    return offset - (offset - first_alike) % 2;
}

/* Counts the registers of the runs that end within a block. False where three bytes in a row look
 * like a head, since the two bytes before each then do not tell what it is. That takes two runs of
 * zeroes side by side, which Redis and lapse never write. */
static inline bool measure_block(const char *start, unsigned *register_count)
{
    block_bytes bytes = *(const block_bytes *)start;
    block_bytes before = *(const block_bytes *)(start - 1);
    block_bytes before_that = *(const block_bytes *)(start - 2);
    block_bytes is_tail = LOOKS_LIKE_HEAD(before) & ~LOOKS_LIKE_HEAD(before_that);
    block_bytes is_head = LOOKS_LIKE_HEAD(bytes) & ~is_tail;
    block_words is_unclear = (block_words)(is_head & LOOKS_LIKE_HEAD(before));

    block_pairs low = (block_pairs)(bytes & ~is_head & ~((bytes < 0) & ~is_tail & ~3));
    block_pairs high = (block_pairs)(before & is_tail & 63);
    block_pairs ends = (block_pairs)(is_head + 1);
    /* A pair holds at most one tail, so two halves of the sums can be added without a carry. */
    block_words sums = (block_words)((low & 0xff) + (low >> 8) + (ends & 1) + (ends >> 8) +
                                     (high << 8) + (high & 0xff00));
    uint64_t four = sums[0] + sums[1];
    uint64_t two = (four & 0xffff0000ffff) + (four >> 16 & 0xffff0000ffff);
    *register_count = (unsigned)(two + (two >> 32));
    return (is_unclear[0] | is_unclear[1]) == 0;
}

/* Skips whole blocks of runs that end at or before the register. */
static inline struct place skip_towards(struct slice body, unsigned index)
{
    struct place place = {0, 0};
    if (LOOKS_LIKE_HEAD((int8_t)body.data[-1]))
        return place;
    unsigned count;
    while (place.offset + BLOCK_BYTES <= body.len &&
           measure_block(body.data + place.offset, &count) &&
           place.first_register + count <= index) {
        place.offset += BLOCK_BYTES;
        place.first_register += count;
    }
    place.offset = run_offset_around(body, place.offset);
    return place;
}

static inline struct place find_run(struct slice body, unsigned index)
{
    struct place place = skip_towards(body, index);
    for (;;) {
        struct sparse_run run = sparse_read_run(body.data + place.offset);
        if (place.first_register + run.register_count > index)
            return place;
        place.offset += run.byte_count;
        place.first_register += run.register_count;
    }
}

bool sparse_is_whole(struct slice body)
{
    struct place place = skip_towards(body, HLL_REGISTERS);
    while (place.offset < body.len && place.first_register < HLL_REGISTERS) {
        if (place.offset + 1 == body.len && (body.data[place.offset] & 0xc0) == 0x40)
            return false;
        struct sparse_run run = sparse_read_run(body.data + place.offset);
        place.offset += run.byte_count;
        place.first_register += run.register_count;
    }
    return place.offset == body.len && place.first_register == HLL_REGISTERS;
}

uint8_t sparse_register(struct slice body, unsigned index)
{
    return sparse_read_run(body.data + find_run(body, index).offset).value;
}

void sparse_merge_into(struct hll_registers *registers, struct slice body)
{
    uint8_t *values = registers->values;
    for (size_t offset = 0; offset < body.len;) {
        struct sparse_run run = sparse_read_run(body.data + offset);
        for (unsigned i = 0; run.value > 0 && i < run.register_count; i++)
            values[i] = values[i] > run.value ? values[i] : run.value;
        values += run.register_count;
        offset += run.byte_count;
    }
}

/* Returns how many bytes it wrote. */
static size_t write_run(uint8_t *bytes, uint8_t value, unsigned register_count)
{
    if (register_count == 0)
        return 0;
    unsigned more = register_count - 1;
    if (value > 0 || register_count <= SHORT_ZEROES_MAX) {
        bytes[0] = (uint8_t)(value > 0 ? 0x80 | (value - 1U) << 2 | more : more);
        return 1;
    }
    bytes[0] = (uint8_t)(0x40 | more >> 8);
    bytes[1] = (uint8_t)more;
    return 2;
}

void sparse_init(struct hll *hll)
{
    hll->body_len = write_run(hll->body, 0, HLL_REGISTERS);
}

static void splice(struct hll *hll, size_t offset, size_t old_len, const uint8_t *bytes, size_t len)
{
    uint8_t *at = hll->body + offset;
    memmove(at + len, at + old_len, hll->body_len - offset - old_len);
    memcpy(at, bytes, len);
    hll->body_len += len - old_len;
}

static void join_runs(struct hll *hll, size_t offset)
{
    for (unsigned step = 0; step < JOIN_STEPS && offset + 2 <= hll->body_len; step++) {
        struct sparse_run run = sparse_read_run(hll->body + offset);
        struct sparse_run next = run.value > 0 ? sparse_read_run(hll->body + offset + 1) : run;
        unsigned register_count = run.register_count + next.register_count;
        uint8_t joined[2];
        if (run.value > 0 && next.value == run.value && register_count <= VALUE_RUN_MAX)
            splice(hll, offset, 2, joined, write_run(joined, run.value, register_count));
        else
            offset += run.byte_count;
    }
}

bool sparse_raise(struct hll *hll, struct hll_mark mark, size_t string_bytes_max)
{
    struct slice body = hll_body_of(hll_string(hll));
    struct place place = find_run(body, mark.index);
    struct sparse_run run = sparse_read_run(hll->body + place.offset);
    if (run.value >= mark.value)
        return true;
    if (mark.value > VALUE_MAX)
        return false;
    unsigned before = mark.index - place.first_register;
    uint8_t split[SPLIT_BYTES_MAX];
    size_t len = write_run(split, run.value, before);
    len += write_run(split + len, mark.value, 1);
    len += write_run(split + len, run.value, run.register_count - before - 1);
    if (len > run.byte_count && hll_string(hll).len + len - run.byte_count > string_bytes_max)
        return false;
    size_t previous = place.offset > 0 ? run_offset_around(body, place.offset - 1) : 0;
    splice(hll, place.offset, run.byte_count, split, len);
    join_runs(hll, previous);
    return true;
}
