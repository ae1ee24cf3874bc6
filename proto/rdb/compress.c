#include "proto/rdb/compress.h"

#include "proto/memory.h"

#include <endian.h>
#include <sys/param.h>

/* A run of literals is its length less one, in a byte below 32, and the bytes. A copy is its length
 * less two in three bits, of which 7 says that a byte adds to it, and its distance less one in 13.
 */
enum {
    LITERALS_MAX = 32,
    COPY_MIN = 3,
    COPY_LONG = 7 + 2,
    COPY_MAX = COPY_LONG + 255,
    /* The search takes longer strides for each so many bytes without a match. */
    PATIENCE_BYTES = 48,
    SAMPLE_COUNT = 6,
    SAMPLE_BYTES = 4096,
};

static inline uint32_t three_bytes(const char *at)
{
    uint32_t bytes;
    memcpy(&bytes, at, sizeof bytes);
    return le32toh(bytes) << 8;
}

static inline uint16_t *slot_of(struct compressor *compressor, uint32_t bytes)
{
    return &compressor->seen[bytes * UINT32_C(0x9e3779b1) >> (32 - COMPRESS_HASH_BITS)];
}

static inline size_t common_len(const char *at, const char *earlier, size_t len_max)
{
    size_t len = COPY_MIN;
    for (; len + sizeof(uint64_t) <= len_max; len += sizeof(uint64_t)) {
        uint64_t words[2];
        memcpy(&words[0], at + len, sizeof(uint64_t));
        memcpy(&words[1], earlier + len, sizeof(uint64_t));
        if (words[0] != words[1])
            return len + (size_t)__builtin_ctzll(le64toh(words[0] ^ words[1])) / 8;
    }
    while (len < len_max && at[len] == earlier[len])
        len++;
    return len;
}

static inline char *put_literals(char *out, const char *start, size_t len, const char *text_end)
{
    while (len > 0) {
        size_t run = MIN(len, LITERALS_MAX);
        *out++ = (char)(run - 1);
        if (text_end - start >= LITERALS_MAX)
            memcpy(out, start, LITERALS_MAX);
        else
            memcpy(out, start, run);
        out += run;
        start += run;
        len -= run;
    }
    return out;
}

static inline char *put_copy(char *out, size_t distance, size_t len)
{
    *out++ = (char)((MIN(len, COPY_LONG) - 2) << 5 | (distance - 1) >> 8);
    if (len >= COPY_LONG)
        *out++ = (char)(len - COPY_LONG);
    *out++ = (char)(distance - 1);
    return out;
}

size_t compress_piece(struct compressor *compressor, struct slice text, size_t history_len,
                      char *room)
{
    const char *bytes = text.data;
    size_t base = compressor->position - history_len;
    size_t taken = history_len;
    char *out = room;
    for (size_t at = taken; at + sizeof(uint32_t) <= text.len;) {
        uint32_t wanted = three_bytes(bytes + at);
        uint16_t *slot = slot_of(compressor, wanted);
        size_t distance = (uint16_t)(base + at - *slot);
        *slot = (uint16_t)(base + at);
        /* What the table says may be of another text, so the bytes decide. */
        size_t reach = distance <= MIN(at, COMPRESS_WINDOW_BYTES) ? distance : 0;
        if ((three_bytes(bytes + at - reach) != wanted) | (reach == 0)) {
            at += 1 + MIN((at - taken) / PATIENCE_BYTES, LITERALS_MAX);
            continue;
        }
        while (at > taken && at > distance && bytes[at - 1] == bytes[at - 1 - distance])
            at--;
        size_t len = common_len(bytes + at, bytes + at - distance, MIN(text.len - at, COPY_MAX));
        out = put_literals(out, bytes + taken, at - taken, bytes + text.len);
        out = put_copy(out, distance, len);
        taken = at += len;
        if (at + sizeof(uint32_t) <= text.len) {
            *slot_of(compressor, three_bytes(bytes + at - 2)) = (uint16_t)(base + at - 2);
            *slot_of(compressor, three_bytes(bytes + at - 1)) = (uint16_t)(base + at - 1);
        }
    }
    compressor->position = (uint16_t)(base + text.len);
    return (size_t)(put_literals(out, bytes + taken, text.len - taken, bytes + text.len) - room);
}

bool compress_seems_worthwhile(struct slice text)
{
    struct compressor *compressor = memory_zeroed(1, sizeof *compressor);
    char room[2 * SAMPLE_BYTES];
    size_t len = 0;
    for (size_t i = 0; i < SAMPLE_COUNT; i++) {
        const char *start = text.data + (text.len - SAMPLE_BYTES) / (SAMPLE_COUNT - 1) * i;
        len += compress_piece(compressor, (struct slice){start, SAMPLE_BYTES}, 0, room);
    }
    free(compressor);
    return len < (size_t)SAMPLE_COUNT * SAMPLE_BYTES;
}

/* A copy may overlap what it writes, and so repeat itself. */
static inline void repeat(char *out, size_t distance, size_t len)
{
    const char *from = out - distance;
    if (distance >= sizeof(uint64_t)) {
        for (size_t done = 0; done < len; done += sizeof(uint64_t))
            memcpy(out + done, from + done, sizeof(uint64_t));
    } else if (distance == 1) {
        memset(out, *from, len);
    } else {
        for (size_t done = 0; done < len; done++)
            out[done] = from[done];
    }
}

bool compress_expand(struct slice bytes, char *room, size_t len)
{
    const uint8_t *at = (const uint8_t *)bytes.data;
    const uint8_t *end = at + bytes.len;
    size_t done = 0;
    while (at < end) {
        size_t first = *at++;
        size_t left = (size_t)(end - at);
        size_t run = first < LITERALS_MAX ? first + 1 : (first >> 5) + 2;
        if (first < LITERALS_MAX) {
            if (run > left || run > len - done)
                return false;
            if (left >= LITERALS_MAX)
                memcpy(room + done, at, LITERALS_MAX);
            else
                memcpy(room + done, at, run);
            at += run;
        } else {
            if (left < 1U + (run == COPY_LONG))
                return false;
            run += run == COPY_LONG ? *at++ : 0;
            size_t distance = ((first % LITERALS_MAX) << 8 | *at++) + 1;
            if (distance > done || run > len - done)
                return false;
            repeat(room + done, distance, run);
        }
        done += run;
    }
    return done == len;
}
