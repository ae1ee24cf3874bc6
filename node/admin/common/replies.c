#include "node/admin/common/internal.h"

void reply_outcome(struct reply *reply, bool succeeded, struct buffer *error)
{
    if (succeeded)
        reply_ok(reply);
    else
        reply_errorf(reply, "ERR %.*s", SLICE_FORMAT(buffer_slice(error)));
    buffer_free(error);
}

void reply_report(struct reply *reply, struct buffer *text)
{
    reply_verbatim(reply, buffer_slice(text));
    buffer_free(text);
}

void reply_flags(struct reply *reply, const struct named_flag *flags, size_t count,
                 void (*reply_name)(struct reply *reply, const char *name))
{
    size_t set_count = 0;
    for (size_t i = 0; i < count; i++)
        set_count += flags[i].is_set;
    reply_set(reply, set_count);
    for (size_t i = 0; i < count; i++) {
        if (flags[i].is_set)
            reply_name(reply, flags[i].name);
    }
}
