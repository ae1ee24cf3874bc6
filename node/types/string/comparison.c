#include "node/types/string/comparison.h"

#include <strings.h>
#include <xxhash.h>

enum comparison comparison_named(struct slice word)
{
    return slice_is(word, "ifeq")    ? COMPARE_EQUAL
           : slice_is(word, "ifne")  ? COMPARE_UNEQUAL
           : slice_is(word, "ifdeq") ? COMPARE_DIGEST_EQUAL
           : slice_is(word, "ifdne") ? COMPARE_DIGEST_UNEQUAL
                                     : COMPARE_NOTHING;
}

struct slice comparison_digest(char room[DIGEST_LEN], struct slice string)
{
    uint64_t hash = XXH3_64bits(string.data, string.len);
    for (size_t i = DIGEST_LEN; i > 0; i--, hash >>= 4)
        room[i - 1] = "0123456789abcdef"[hash & 0xf];
    return (struct slice){room, DIGEST_LEN};
}

bool comparison_make(struct call *call, enum comparison comparison, const struct entry *entry,
                     struct slice operand, bool *holds)
{
    bool is_equal;
    char room[DIGEST_LEN];
    if (entry == NULL)
        is_equal = false;
    else if (entry->type != TYPE_STRING)
        return call_fail(call, ERR_WRONG_TYPE);
    else if (comparison == COMPARE_EQUAL || comparison == COMPARE_UNEQUAL)
        is_equal = slice_equal(entry_value(entry), operand);
    else if (operand.len != DIGEST_LEN)
        return call_fail(call, "ERR must be exactly 16 hexadecimal characters");
    else
        is_equal = strncasecmp(comparison_digest(room, entry_value(entry)).data, operand.data,
                               DIGEST_LEN) == 0;
    *holds = is_equal == (comparison == COMPARE_EQUAL || comparison == COMPARE_DIGEST_EQUAL);
    return true;
}
