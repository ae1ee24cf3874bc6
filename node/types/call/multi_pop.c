#include "node/types/call/multi_pop.h"

bool multi_pop_parse(struct call *call, size_t position, enum value_type type,
                     const char *const end_names[2], struct multi_pop *request)
{
    int64_t key_count;
    if (!call_integer_in(call, position, 1, INT64_MAX, "ERR numkeys should be greater than 0",
                         &key_count))
        return false;
    *request = (struct multi_pop){
        .block = {.first_key = position + 1, .key_count = (size_t)key_count, .type = type},
        .count = 1};
    size_t at = position + 1 + (size_t)key_count;
    if (at >= call->argc)
        return call_fail(call, ERR_SYNTAX);
    request->end = slice_is(call->argv[at], end_names[1]);
    if (!slice_is(call->argv[at++], end_names[request->end]))
        return call_fail(call, ERR_SYNTAX);
    if (at + 1 < call->argc && slice_is(call->argv[at], "count")) {
        if (!call_integer_in(call, at + 1, 1, INT64_MAX, "ERR count should be greater than 0",
                             &request->count))
            return false;
        at += 2;
    }
    return at == call->argc || call_fail(call, ERR_SYNTAX);
}
