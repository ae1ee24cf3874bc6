#include "node/clients/diagnostics/secrets.h"

static bool follows(const struct call *call, size_t position, size_t distance, const char *word)
{
    return position > distance && slice_is(call->argv[position - distance], word);
}

/* Goes by neighbouring words alone, so that a malformed command gives nothing away either. */
static bool is_secret(const struct call *call, size_t position)
{
    struct slice name = slice_of(call->command->full_name);
    if (slice_is(name, "auth"))
        return position > 0;
    if (slice_is(name, "acl|setuser") || slice_is(name, "acl|dryrun"))
        return position > 1;
    if (slice_is(name, "config|set"))
        return position > 2 && config_is_secret(call->argv[position - 1]);
    if (slice_is(name, "hello"))
        return follows(call, position, 1, "auth") || follows(call, position, 2, "auth");
    if (slice_is(name, "migrate"))
        return follows(call, position, 1, "auth") || follows(call, position, 1, "auth2") ||
               follows(call, position, 2, "auth2");
    return false;
}

struct slice secrets_shown_argument(const struct call *call, size_t position)
{
    return is_secret(call, position) ? SLICE("(redacted)") : call->argv[position];
}
