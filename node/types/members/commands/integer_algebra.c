#include "node/types/members/commands/integer_algebra.h"

/* False if the result is too large. */
static bool merge(enum operation operation, struct integer_set *left,
                  const struct integer_set *right)
{
    bool keeps_left_only = operation != OPERATION_INTERSECTION;
    bool keeps_right_only = operation == OPERATION_UNION;
    bool keeps_shared = operation != OPERATION_DIFFERENCE;
    int64_t merged[2 * SET_INTEGERS_MAX];
    size_t count = 0;
    size_t i = 0;
    size_t j = 0;
    /* Without branches, which would be guessed wrong half of the time. */
    while (i < left->count && j < right->count) {
        int64_t a = left->items[i];
        int64_t b = right->items[j];
        merged[count] = a < b ? a : b;
        count +=
            (keeps_left_only & (a < b)) | (keeps_right_only & (b < a)) | (keeps_shared & (a == b));
        i += a <= b;
        j += b <= a;
    }
    while (keeps_left_only && i < left->count)
        merged[count++] = left->items[i++];
    while (keeps_right_only && j < right->count)
        merged[count++] = right->items[j++];
    if (count > SET_INTEGERS_MAX)
        return false;
    memcpy(left->items, merged, count * sizeof *merged);
    left->count = count;
    return true;
}

bool integer_algebra_run(const struct algebra *algebra, struct integer_set *result)
{
    if (!set_read_integers(algebra->operands[0].entry, result))
        return false;
    for (size_t i = 1; i < algebra->operand_count; i++) {
        struct integer_set next;
        if (!set_read_integers(algebra->operands[i].entry, &next) ||
            !merge(algebra->operation, result, &next))
            return false;
    }
    return true;
}
