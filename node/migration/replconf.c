#include "node/migration/replconf.h"

#include "proto/number.h"

#include <sys/param.h>

enum {
    VALKEY_WITH_FIELD_TTLS = 9,
    SHOWN_BYTES_MAX = 128,
};

/* Each returns NULL, or an error. */

static const char *take_port(struct introduction *introduction, struct slice value)
{
    uint64_t port;
    if (!number_parse_unsigned(value, &port) || port > UINT16_MAX)
        return "ERR REPLCONF listening-port takes a number from 0 to 65535";
    introduction->address.port = (int)port;
    return NULL;
}

static const char *take_host(struct introduction *introduction, struct slice value)
{
    if (!frame_host_is_valid(value))
        return "ERR REPLCONF ip-address takes the name or address of a host";
    address_set(&introduction->address, value, introduction->address.port);
    return NULL;
}

/* Redis gives no version, but this channel came with Redis 8. */
static const char *take_capability(struct introduction *introduction, struct slice value)
{
    introduction->takes_new_id |= slice_is(value, "psync2");
    introduction->has_field_ttls |= slice_is(value, "rdb-channel-repl");
    return NULL;
}

static const char *take_version(struct introduction *introduction, struct slice value)
{
    const char *dot = memchr(value.data, '.', value.len);
    uint64_t major;
    if (dot == NULL ||
        !number_parse_unsigned((struct slice){value.data, (size_t)(dot - value.data)}, &major))
        return "ERR Unrecognized version format";
    introduction->is_valkey = true;
    introduction->has_field_ttls = major >= VALKEY_WITH_FIELD_TTLS;
    return NULL;
}

static const char *take_rdb_only(struct introduction *introduction, struct slice value)
{
    if (!slice_is(value, "0") && !slice_is(value, "1"))
        return "ERR REPLCONF rdb-only takes 0 or 1";
    introduction->wants_only_rdb = slice_is(value, "1");
    return NULL;
}

static const char *take_filter(struct introduction *introduction, struct slice value)
{
    if (!slice_is(value, "functions"))
        return "ERR Unrecognized rdb-filter-only option: the only one is functions";
    introduction->wants_only_functions = true;
    return NULL;
}

static const struct option {
    const char *name;
    const char *(*take)(struct introduction *introduction, struct slice value);
} OPTIONS[] = {
    {"listening-port", take_port}, {"ip-address", take_host},   {"capa", take_capability},
    {"version", take_version},     {"rdb-only", take_rdb_only}, {"rdb-filter-only", take_filter},
};

static bool take_option(struct introduction *introduction, struct slice name, struct slice value,
                        struct reply *reply)
{
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++) {
        if (!slice_is(name, OPTIONS[i].name))
            continue;
        const char *error = OPTIONS[i].take(introduction, value);
        if (error != NULL)
            reply_error(reply, error);
        return error == NULL;
    }
    name.len = MIN(name.len, SHOWN_BYTES_MAX);
    reply_errorf(reply, "ERR Unrecognized REPLCONF option: %.*s", SLICE_FORMAT(name));
    return false;
}

void replconf_run(struct introduction *introduction, const struct slice *words, size_t count,
                  struct reply *reply)
{
    if (count % 2 != 0) {
        reply_error(reply, "ERR syntax error");
        return;
    }
    for (size_t at = 0; at < count; at += 2) {
        /* These two have a meaning only on a link, and never a reply. */
        if (slice_is(words[at], "ack") || slice_is(words[at], "getack") ||
            !take_option(introduction, words[at], words[at + 1], reply))
            return;
    }
    reply_ok(reply);
}
