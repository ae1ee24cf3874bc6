#include "node/types/string/hyperloglog/hll.h"

#include "node/types/string/hyperloglog/dense.h"
#include "node/types/string/hyperloglog/sparse.h"

#include <endian.h>

enum {
    COMPARED_REGISTERS = 16
};

/* MurmurHash64A, which the format prescribes with this seed. */
static uint64_t murmur_hash(struct slice text)
{
    const uint64_t seed = 0xadc83b19;
    const uint64_t multiplier = 0xc6a4a7935bd1e995;
    const unsigned shift = 47;
    uint64_t hash = seed ^ text.len * multiplier;
    for (uint64_t word; text.len >= sizeof word; text = slice_after(text, sizeof word)) {
        memcpy(&word, text.data, sizeof word);
        word = le64toh(word) * multiplier;
        hash = (hash ^ (word ^ word >> shift) * multiplier) * multiplier;
    }
    if (text.len > 0) {
        uint64_t tail = 0;
        for (size_t i = text.len; i > 0; i--)
            tail = tail << 8 | (uint8_t)text.data[i - 1];
        hash = (hash ^ tail) * multiplier;
    }
    hash = (hash ^ hash >> shift) * multiplier;
    return hash ^ hash >> shift;
}

bool hll_is_recognized(struct slice string)
{
    const struct hll_header *header = hll_header_of(string);
    return string.len >= sizeof *header && memcmp(header->magic, "HYLL", 4) == 0 &&
           (header->encoding == HLL_SPARSE ||
            (header->encoding == HLL_DENSE && hll_body_of(string).len == HLL_DENSE_BYTES));
}

bool hll_is_whole(struct slice string)
{
    return hll_is_dense(string) || sparse_is_whole(hll_body_of(string));
}

struct hll_mark hll_mark_of(struct slice element)
{
    uint64_t hash = murmur_hash(element);
    uint64_t rest = hash >> HLL_INDEX_BITS | UINT64_C(1) << (HLL_MARK_MAX - 1);
    return (struct hll_mark){hash % HLL_REGISTERS, (uint8_t)(__builtin_ctzll(rest) + 1)};
}

uint8_t hll_register(struct slice string, unsigned index)
{
    struct slice body = hll_body_of(string);
    return hll_is_dense(string) ? dense_register(body, index) : sparse_register(body, index);
}

void hll_merge_into(struct hll_registers *registers, struct slice string)
{
    (hll_is_dense(string) ? dense_merge_into : sparse_merge_into)(registers, hll_body_of(string));
}

void hll_make_dense(struct hll *hll)
{
    struct hll_registers registers = {0};
    hll_merge_into(&registers, hll_string(hll));
    dense_fill(hll, &registers);
}

void hll_init(struct hll *hll)
{
    hll->header = (struct hll_header){.magic = {'H', 'Y', 'L', 'L'}, .encoding = HLL_SPARSE};
    sparse_init(hll);
}

void hll_copy(struct hll *hll, struct slice string)
{
    hll->header = *hll_header_of(string);
    hll->body_len = hll_body_of(string).len;
    slice_copy_to((char *)hll->body, hll_body_of(string));
}

void hll_raise(struct hll *hll, struct hll_mark mark, size_t sparse_bytes_max)
{
    if (hll->header.encoding == HLL_SPARSE) {
        if (sparse_raise(hll, mark, sparse_bytes_max))
            return;
        hll_make_dense(hll);
    }
    struct slice body = hll_body_of(hll_string(hll));
    if (dense_register(body, mark.index) < mark.value) {
        struct dense_patch patch = dense_patch_for(body, mark);
        memcpy(hll->body + patch.offset, patch.bytes, patch.len);
    }
}

void hll_raise_all(struct hll *hll, const struct hll_registers *registers, size_t sparse_bytes_max)
{
    struct hll_registers own = {0};
    hll_merge_into(&own, hll_string(hll));
    for (unsigned start = 0; start < HLL_REGISTERS; start += COMPARED_REGISTERS) {
        if (memcmp(own.values + start, registers->values + start, COMPARED_REGISTERS) == 0)
            continue;
        for (unsigned index = start; index < start + COMPARED_REGISTERS; index++) {
            struct hll_mark mark = {index, registers->values[index]};
            if (mark.value > own.values[index] && !sparse_raise(hll, mark, sparse_bytes_max)) {
                dense_fill(hll, registers);
                return;
            }
        }
    }
}
