#include "node/types/hash/field_arguments.h"

#include "node/types/hash/hash.h"

bool fields_parse(struct call *call, size_t position, const char *count_error,
                  struct field_list *fields)
{
    if (!slice_is(call->argv[position], "fields"))
        return call_fail(call,
                         "ERR Mandatory argument FIELDS is missing or not at the right position");
    int64_t count;
    if (!call_integer_in(call, position + 1, 1, INT64_MAX, count_error, &count))
        return false;
    *fields = (struct field_list){call->argv + position + 2, (size_t)count};
    return fields->count == call->argc - position - 2 ||
           call_fail(call, "ERR The `numfields` parameter must match the number of arguments");
}

bool fields_parse_deadline(struct call *call, size_t position, enum time_form form,
                           int64_t *deadline_ms)
{
    int64_t time;
    if (!call_integer(call, position, &time))
        return false;
    if (time < 0)
        return call_fail(call, "ERR invalid expire time, must be >= 0");
    return time_form_read(call, position, form, 0, deadline_ms) &&
           (date_from_time(call->store, *deadline_ms) <= FIELD_DEADLINE_MAX_MS ||
            time_form_refuse(call));
}
