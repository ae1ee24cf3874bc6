#include "node/types/call/time_form.h"

enum time_form time_form_of(struct slice option)
{
    if (option.len != 2 && (option.len != 4 || !slice_is(slice_after(option, 2), "at")))
        return TIME_FORM_COUNT;
    int unit = option.data[0] | ' ';
    if ((option.data[1] | ' ') != 'x' || (unit != 'e' && unit != 'p'))
        return TIME_FORM_COUNT;
    if (option.len == 2)
        return unit == 'e' ? TIME_SECONDS : TIME_MILLISECONDS;
    return unit == 'e' ? TIME_UNIX_SECONDS : TIME_UNIX_MILLISECONDS;
}

bool time_form_refuse(struct call *call)
{
    reply_errorf(call->reply, "ERR invalid expire time in '%s' command", call->command->full_name);
    return false;
}

bool time_form_read(struct call *call, size_t position, enum time_form form, int64_t minimum,
                    int64_t *deadline_ms)
{
    int64_t number;
    if (!call_integer(call, position, &number))
        return false;
    if (number < minimum ||
        __builtin_mul_overflow(number, time_form_is_seconds(form) ? 1000 : 1, deadline_ms) ||
        __builtin_add_overflow(*deadline_ms, time_form_base_ms(form, call->store), deadline_ms))
        return time_form_refuse(call);
    *deadline_ms = date_to_deadline(call->store, *deadline_ms - (*deadline_ms == NO_DEADLINE));
    return true;
}
