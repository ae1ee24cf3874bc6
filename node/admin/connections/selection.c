/* CLIENT LIST and CLIENT KILL. */
#include "node/admin/common/internal.h"
#include "node/admin/connections/links.h"
#include "node/admin/connections/subcommands.h"
#include "node/clients/auth/acl.h"
#include "node/clients/diagnostics/listing.h"

enum client_type {
    TYPE_ANY_CLIENT,
    TYPE_NORMAL,
    TYPE_PUBSUB,
    TYPE_REPLICA,
    TYPE_PRIMARY,
};

/* All zeroes selects every client. */
struct client_filter {
    int64_t id;
    enum client_type type;
    const struct slice *address;
    const struct slice *local_address;
    const struct acl_user *user;
    int64_t min_age_seconds;
    const struct client *spared;
};

/* For a link, the client is a stand-in. */
typedef void selected_fn(struct client *client, struct link *link, void *context);

struct client *client_with_id(const struct engine *engine, int64_t id)
{
    struct client *client;
    TAILQ_FOREACH (client, &engine->clients.all, in_all) {
        if (client->id == (uint64_t)id)
            return client_is_gone(client) ? NULL : client;
    }
    return NULL;
}

static bool is_at(const struct slice *wanted, const char *address)
{
    return wanted == NULL || slice_equal(*wanted, slice_of(address));
}

static enum client_type type_of(const struct client *client)
{
    if (client->link_flag != '\0')
        return client->link_flag == 'S' ? TYPE_REPLICA : TYPE_PRIMARY;
    return client_is_subscribed(client) ? TYPE_PUBSUB : TYPE_NORMAL;
}

static bool selects(const struct client_filter *filter, const struct client *client)
{
    return !client_is_gone(client) && client != filter->spared &&
           (filter->id == 0 || (uint64_t)filter->id == client->id) &&
           (filter->type == TYPE_ANY_CLIENT || filter->type == type_of(client)) &&
           is_at(filter->address, client->address) &&
           is_at(filter->local_address, client->local_address) &&
           (filter->user == NULL || filter->user == client->user) &&
           (client->clients->state->now_us - client->created_at_us) / 1000000 >=
               filter->min_age_seconds;
}

static int64_t each_selected(struct call *call, const struct client_filter *filter,
                             selected_fn *visit, void *context)
{
    int64_t count = 0;
    struct client *client;
    TAILQ_FOREACH (client, &call->engine->clients.all, in_all) {
        if (selects(filter, client)) {
            visit(client, NULL, context);
            count++;
        }
    }
    for (struct link *link = admin_first_link(call->context); link != NULL;
         link = TAILQ_NEXT(link, in_replication)) {
        struct link_stand_in stand_in;
        if (link_make_stand_in(&stand_in, link, call->engine) &&
            selects(filter, &stand_in.client)) {
            visit(&stand_in.client, link, context);
            count++;
        }
    }
    return count;
}

static bool read_type(struct call *call, size_t position, enum client_type *type)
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

static void list_client(struct client *client, struct link *link, void *text)
{
    (void)link;
    client_describe(client, text);
    buffer_append_byte(text, '\n');
}

static bool list_by_id(struct call *call, struct buffer *text)
{
    for (size_t i = 3; i < call->argc; i++) {
        struct client_filter filter = {0};
        if (!call_integer_in(call, i, INT64_MIN, INT64_MAX, "ERR Invalid client ID", &filter.id))
            return false;
        if (filter.id != 0)
            each_selected(call, &filter, list_client, text);
    }
    return true;
}

void cmd_client_list(struct call *call)
{
    struct client_filter filter = {0};
    struct buffer text = {0};
    if (call->argc > 3 && slice_is(call->argv[2], "id")) {
        if (list_by_id(call, &text))
            reply_report(call->reply, &text);
        buffer_free(&text);
    } else if (call->argc != 2 && (call->argc != 4 || !slice_is(call->argv[2], "type"))) {
        call_fail(call, ERR_SYNTAX);
    } else if (call->argc == 2 || read_type(call, 3, &filter.type)) {
        each_selected(call, &filter, list_client, &text);
        reply_report(call->reply, &text);
    }
}

static bool read_condition(struct call *call, size_t position, struct client_filter *filter)
{
    struct slice name = call->argv[position++];
    if (position == call->argc)
        return call_fail(call, ERR_SYNTAX);
    const struct slice *value = &call->argv[position];
    if (slice_is(name, "id"))
        return call_integer_in(call, position, 1, INT64_MAX,
                               "ERR client-id should be greater than 0", &filter->id);
    if (slice_is(name, "type"))
        return read_type(call, position, &filter->type);
    if (slice_is(name, "maxage"))
        return call_integer_in(call, position, INT64_MIN, INT64_MAX,
                               "ERR maxage is not an integer or out of range",
                               &filter->min_age_seconds) &&
               (filter->min_age_seconds > 0 ||
                call_fail(call, "ERR maxage should be greater than 0"));
    if (slice_is(name, "user")) {
        filter->user = acl_find_user(call->engine->acl, *value);
        if (filter->user == NULL)
            reply_errorf(call->reply, "ERR No such user '%.*s'", SLICE_FORMAT(*value));
        return filter->user != NULL;
    }
    if (slice_is(name, "addr"))
        filter->address = value;
    else if (slice_is(name, "laddr"))
        filter->local_address = value;
    else if (slice_is(name, "skipme") && (slice_is(*value, "yes") || slice_is(*value, "no")))
        filter->spared = slice_is(*value, "yes") ? call->client : NULL;
    else
        return call_fail(call, ERR_SYNTAX);
    return true;
}

static void close_selected(struct client *client, struct link *link, void *context)
{
    (void)context;
    if (link != NULL)
        link_drop(link, "CLIENT KILL closed it");
    else
        client_kill(client);
}

void cmd_client_kill(struct call *call)
{
    if (call->argc == 3) {
        if (each_selected(call, &(struct client_filter){.address = &call->argv[2]}, close_selected,
                          NULL) > 0)
            reply_ok(call->reply);
        else
            call_fail(call, "ERR No such client");
        return;
    }
    struct client_filter filter = {.spared = call->client};
    for (size_t i = 2; i < call->argc; i += 2) {
        if (!read_condition(call, i, &filter))
            return;
    }
    reply_integer(call->reply, each_selected(call, &filter, close_selected, NULL));
}
