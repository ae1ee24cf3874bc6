/* A whole reply in a few bytes. RESP2 and RESP3 nest the same values differently, so only the
 * values count, and both forms of a reply make the same answer. */
#pragma once

#include "proto/slice.h"

#include <hiredis/hiredis.h>

struct answer {
    uint64_t in_order;
    uint64_t as_members;
    uint64_t as_pairs;
    size_t values;
    size_t blanks; /* nils, and the number 0 */
    bool is_error;
};

/* What two nodes with the same data agree on. */
enum answer_order {
    ORDER_FIXED,
    ORDER_OF_MEMBERS_VARIES,
    ORDER_OF_PAIRS_VARIES
};

/* Takes one whole value off the front of `bytes`. */
struct answer answer_take(struct slice *bytes);
/* NULL, for no reply, is an error. */
struct answer answer_of_reply(const redisReply *reply);
struct answer answer_of_text(struct slice text);
struct answer answer_of_nil(void);

bool answer_equal(const struct answer *a, const struct answer *b, enum answer_order order);

static inline bool answer_is_blank(const struct answer *answer)
{
    return answer->blanks == answer->values;
}
