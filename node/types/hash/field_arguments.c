#include "node/types/hash/field_arguments.h"

#include "node/types/hash/hash.h"

bool fields_parse(struct call *call, size_t position, struct field_list *fields)
{
    /* Valkey does not look at the word. */
    if (!slice_is(call->argv[position], "fields") && !call->is_replayed)
        return call_fail(call,
                         "ERR Mandatory argument FIELDS is missing or not at the right position");
    int64_t count;
    if (!call_integer_in(call, position + 1, 1, INT64_MAX,
                         "ERR Number of fields must be a positive integer", &count))
        return false;
    *fields = (struct field_list){call->argv + position + 2, (size_t)count};
    return fields->count == call->argc - position - 2 ||
           call_fail(call, "ERR The `numfields` parameter must match the number of arguments");
}

bool fields_parse_among_options(struct call *call, size_t *at, size_t width,
                                const char *count_error, struct field_list *fields)
{
    if (fields->count > 0)
        return call_fail(call, "ERR FIELDS keyword specified multiple times");
    if (*at + 1 == call->argc)
        return call_fail_arity(call);
    int64_t count;
    if (!call_integer_in(call, *at + 1, 1, INT32_MAX, count_error, &count))
        return false;
    *fields = (struct field_list){call->argv + *at + 2, (size_t)count};
    *at += 2 + (size_t)count * width;
    return *at <= call->argc || call_fail(call, "ERR wrong number of arguments");
}

bool fields_refuse_option(struct call *call, struct slice word)
{
    enum {
        SHOWN_MAX = 128
    };
    word.len = word.len < SHOWN_MAX ? word.len : SHOWN_MAX;
    reply_errorf(call->reply, "ERR unknown argument: %.*s", SLICE_FORMAT(word));
    return false;
}

bool fields_parse_deadline(struct call *call, size_t position, enum time_form form,
                           int64_t *deadline_ms)
{
    int64_t time;
    if (!call_integer(call, position, &time))
        return false;
    if (time < 0)
        return call_fail(call, "ERR invalid expire time, must be >= 0");
    if (!time_form_read(call, position, form, 0, deadline_ms))
        return false;
    if (date_from_time(call->store, *deadline_ms) > FIELD_DEADLINE_MAX_MS && !call->is_replayed)
        return time_form_refuse(call);
    *deadline_ms = hash_storable_deadline(*deadline_ms);
    return true;
}
