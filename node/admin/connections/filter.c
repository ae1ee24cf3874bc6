#include "node/admin/connections/filter.h"

#include "node/clients/auth/acl.h"
#include "node/clients/diagnostics/listing.h"
#include "proto/number.h"

/* Valkey's, of which lapse gives some to no client. */
#define KNOWN_FLAGS "OSMPxbtRBdcuArUeTIiEN"

enum client_type {
    TYPE_NORMAL,
    TYPE_PUBSUB,
    TYPE_REPLICA,
    TYPE_PRIMARY,
};

/* All but the last two can be negated. */
enum property {
    BY_ID,
    BY_TYPE,
    BY_USER,
    BY_ADDRESS,
    BY_LOCAL_ADDRESS,
    BY_IP,
    BY_NAME,
    BY_FLAGS,
    BY_LIBRARY_NAME,
    BY_LIBRARY_VERSION,
    BY_DATABASE,
    BY_CAPABILITIES,
    BY_AGE,
    BY_IDLE_TIME,
    PROPERTY_COUNT
};

static const char *const PROPERTY_NAMES[PROPERTY_COUNT] = {
    "id",    "type",     "user",    "addr", "laddr", "ip",     "name",
    "flags", "lib-name", "lib-ver", "db",   "capa",  "maxage", "idle"};

struct condition {
    enum property property;
    bool is_negated;
    const struct slice *values; /* only ID has several */
    size_t value_count;
    int64_t number;
};

/* Matching */

static enum client_type type_of(const struct client *client)
{
    if (client->link_flag != '\0')
        return client->link_flag == 'S' ? TYPE_REPLICA : TYPE_PRIMARY;
    return client_is_subscribed(client) ? TYPE_PUBSUB : TYPE_NORMAL;
}

static bool is_text(struct slice wanted, const char *text)
{
    return text != NULL && slice_equal(wanted, slice_of(text));
}

static bool has_id(const struct condition *condition, const struct client *client)
{
    int64_t id;
    for (size_t i = 0; i < condition->value_count; i++)
        if (number_parse_integer(condition->values[i], &id) && (uint64_t)id == client->id)
            return true;
    return false;
}

static bool has_ip(struct slice wanted, const char *address)
{
    const char *colon = strrchr(address, ':');
    size_t brackets = address[0] == '[';
    return colon != NULL &&
           slice_equal(wanted, (struct slice){address + brackets,
                                              (size_t)(colon - address) - 2 * brackets});
}

static bool are_all_in(struct slice letters, struct slice known)
{
    for (size_t i = 0; i < letters.len; i++)
        if (memchr(known.data, letters.data[i], known.len) == NULL)
            return false;
    return true;
}

static bool has_flags(struct slice wanted, const struct client *client)
{
    struct buffer flags = {0};
    client_describe_flags(client, &flags);
    bool has_all = are_all_in(wanted, buffer_slice(&flags));
    buffer_free(&flags);
    return has_all;
}

static bool holds(const struct condition *condition, const struct client *client)
{
    struct slice value = condition->values[0];
    int64_t now_us = client->clients->state->now_us;
    switch (condition->property) {
    case BY_ID:
        return has_id(condition, client);
    case BY_TYPE:
        return type_of(client) == condition->number;
    case BY_USER:
        return is_text(value, client->user->name);
    case BY_ADDRESS:
        return is_text(value, client->address);
    case BY_LOCAL_ADDRESS:
        return is_text(value, client->local_address);
    case BY_IP:
        return has_ip(value, client->address);
    case BY_NAME:
        return is_text(value, client->name);
    case BY_FLAGS:
        return has_flags(value, client);
    case BY_LIBRARY_NAME:
        return is_text(value, client->library_name);
    case BY_LIBRARY_VERSION:
        return is_text(value, client->library_version);
    case BY_DATABASE:
        return client->database == condition->number;
    case BY_CAPABILITIES:
        return value.len == 0 || client->takes_redirects;
    case BY_AGE:
        return (now_us - client->created_at_us) / 1000000 >= condition->number;
    default:
        return (now_us - client->active_at_us) / 1000000 >= condition->number;
    }
}

int64_t client_filter_only_id(const struct client_filter *filter)
{
    const struct condition *first = BUFFER_ITEMS(&filter->conditions, struct condition);
    int64_t id = 0;
    return filter->conditions.len > 0 && first->property == BY_ID && !first->is_negated &&
                   first->value_count == 1 && number_parse_integer(first->values[0], &id)
               ? id
               : 0;
}

bool client_filter_selects(const struct client_filter *filter, const struct client *client)
{
    if (client_is_gone(client) || client == filter->spared)
        return false;
    const struct condition *conditions = BUFFER_ITEMS(&filter->conditions, struct condition);
    for (size_t i = 0; i < BUFFER_COUNT(&filter->conditions, struct condition); i++)
        if (holds(&conditions[i], client) == conditions[i].is_negated)
            return false;
    return true;
}

/* Reading */

static bool read_type(struct call *call, size_t position, int64_t *type)
{
    static const struct {
        const char *name;
        enum client_type type;
    } names[] = {{"normal", TYPE_NORMAL}, {"pubsub", TYPE_PUBSUB},  {"replica", TYPE_REPLICA},
                 {"slave", TYPE_REPLICA}, {"master", TYPE_PRIMARY}, {"primary", TYPE_PRIMARY}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        *type = names[i].type;
        if (slice_is(call->argv[position], names[i].name))
            return true;
    }
    reply_errorf(call->reply, "ERR Unknown client type '%.*s'", SLICE_FORMAT(call->argv[position]));
    return false;
}

static bool read_ids(struct call *call, size_t position, struct condition *condition)
{
    int64_t id;
    while (position + condition->value_count < call->argc &&
           number_parse_integer(call->argv[position + condition->value_count], &id))
        condition->value_count++;
    for (size_t i = 0; i < condition->value_count; i++)
        if (!call_integer_in(call, position + i, 1, INT64_MAX,
                             "ERR client-id should be greater than 0", &id))
            return false;
    return true;
}

static bool read_number(struct call *call, size_t position, struct condition *condition)
{
    bool is_database = condition->property == BY_DATABASE;
    const char *name = is_database ? "DB" : PROPERTY_NAMES[condition->property];
    int64_t last_database = call->store->database_count - 1;
    if (!number_parse_integer(call->argv[position], &condition->number))
        reply_errorf(call->reply, "ERR %s is not an integer or out of range", name);
    else if (is_database && (condition->number < 0 || condition->number > last_database))
        reply_errorf(call->reply, "ERR DB number should be between 0 and %d", (int)last_database);
    else if (!is_database && condition->number <= 0)
        reply_errorf(call->reply, "ERR %s should be greater than 0", name);
    else
        return true;
    return false;
}

static bool read_letters(struct call *call, const struct condition *condition)
{
    bool is_flags = condition->property == BY_FLAGS;
    if (are_all_in(condition->values[0], is_flags ? SLICE(KNOWN_FLAGS) : SLICE("r")))
        return true;
    const char *negated_name = is_flags ? "NOT-FLAGS" : "NOT-CAPA";
    reply_errorf(call->reply, "ERR Unknown %s found in the %s filter: %.*s",
                 PROPERTY_NAMES[condition->property],
                 condition->is_negated ? negated_name : "provided",
                 SLICE_FORMAT(condition->values[0]));
    return false;
}

static bool read_value(struct call *call, size_t position, struct condition *condition)
{
    switch (condition->property) {
    case BY_ID:
        return read_ids(call, position, condition);
    case BY_TYPE:
        return read_type(call, position, &condition->number);
    case BY_USER:
        if (acl_find_user(call->engine->acl, call->argv[position]) != NULL)
            return true;
        reply_errorf(call->reply, "ERR No such user '%.*s'", SLICE_FORMAT(call->argv[position]));
        return false;
    case BY_FLAGS:
    case BY_CAPABILITIES:
        return read_letters(call, condition);
    case BY_DATABASE:
    case BY_AGE:
    case BY_IDLE_TIME:
        return read_number(call, position, condition);
    default:
        return true;
    }
}

static bool find_property(struct slice name, struct condition *condition)
{
    condition->is_negated =
        name.len > strlen("not-") && strncasecmp(name.data, "not-", strlen("not-")) == 0;
    name = slice_after(name, condition->is_negated ? strlen("not-") : 0);
    enum property end = condition->is_negated ? BY_AGE : PROPERTY_COUNT;
    for (condition->property = 0; condition->property < end; condition->property++)
        if (slice_is(name, PROPERTY_NAMES[condition->property]))
            return true;
    return false;
}

bool client_filter_read(struct client_filter *filter, struct call *call)
{
    for (size_t at = 2; at < call->argc;) {
        struct slice name = call->argv[at++];
        if (at == call->argc)
            return call_fail(call, ERR_SYNTAX);
        struct slice value = call->argv[at];
        struct condition condition = {.values = &call->argv[at], .value_count = 1};
        if (slice_is(name, "skipme") && (slice_is(value, "yes") || slice_is(value, "no")))
            filter->spared = slice_is(value, "yes") ? call->client : NULL;
        else if (!find_property(name, &condition))
            return call_fail(call, ERR_SYNTAX);
        else if (read_value(call, at, &condition))
            *BUFFER_PUSH(&filter->conditions, struct condition) = condition;
        else
            return false;
        at += condition.value_count;
    }
    return true;
}

void client_filter_add_id(struct client_filter *filter, const struct slice *id)
{
    *BUFFER_PUSH(&filter->conditions, struct condition) =
        (struct condition){BY_ID, .values = id, .value_count = 1};
}

void client_filter_add_address(struct client_filter *filter, const struct slice *address)
{
    *BUFFER_PUSH(&filter->conditions, struct condition) =
        (struct condition){BY_ADDRESS, .values = address, .value_count = 1};
}

void client_filter_free(struct client_filter *filter)
{
    buffer_free(&filter->conditions);
}
