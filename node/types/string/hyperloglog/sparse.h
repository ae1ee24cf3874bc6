/* The sparse body of a HyperLogLog: runs of registers with one value.
 *
 *   00nnnnnn            n + 1 zeroes
 *   01nnnnnn nnnnnnnn   the same, for a long run
 *   1vvvvvnn            n + 1 registers of value v + 1 */
#pragma once

#include "node/types/string/hyperloglog/hll.h"

struct sparse_run {
    unsigned register_count;
    uint8_t value;
    uint8_t byte_count;
};

static inline struct sparse_run sparse_read_run(const void *start)
{
    const uint8_t *bytes = start;
    if (bytes[0] >= 0x80)
        return (struct sparse_run){(bytes[0] & 3U) + 1, (uint8_t)((bytes[0] >> 2 & 31) + 1), 1};
    if (bytes[0] >= 0x40)
        return (struct sparse_run){((bytes[0] & 63U) << 8 | bytes[1]) + 1, 0, 2};
    return (struct sparse_run){bytes[0] + 1U, 0, 1};
}

/* Whether its runs cover every register once. The other functions need that. */
bool sparse_is_whole(struct slice body);
uint8_t sparse_register(struct slice body, unsigned index);
void sparse_merge_into(struct hll_registers *registers, struct slice body);

void sparse_init(struct hll *hll);
/* False, with nothing changed, if the value or the string would be too large to stay sparse. */
bool sparse_raise(struct hll *hll, struct hll_mark mark, size_t string_bytes_max);
