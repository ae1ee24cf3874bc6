/* CLIENT LIST and CLIENT KILL. */
#include "node/admin/common/internal.h"
#include "node/admin/connections/filter.h"
#include "node/admin/connections/links.h"
#include "node/admin/connections/subcommands.h"
#include "node/clients/diagnostics/listing.h"
#include "proto/number.h"

/* For a link, the client is a stand-in. */
typedef void selected_fn(struct client *client, struct link *link, void *context);

static int64_t each_selected(struct call *call, const struct client_filter *filter,
                             selected_fn *visit, void *context)
{
    int64_t count = 0;
    const struct clients *clients = &call->engine->clients;
    int64_t id = client_filter_only_id(filter);
    for (struct client *client = id != 0 ? clients_find(clients, id) : TAILQ_FIRST(&clients->all);
         client != NULL; client = id != 0 ? NULL : TAILQ_NEXT(client, in_all)) {
        if (client_filter_selects(filter, client)) {
            visit(client, NULL, context);
            count++;
        }
    }
    for (struct link *link = admin_first_link(call->context); link != NULL;
         link = TAILQ_NEXT(link, in_replication)) {
        struct link_stand_in stand_in;
        if (link_make_stand_in(&stand_in, link, call->engine) &&
            client_filter_selects(filter, &stand_in.client)) {
            visit(&stand_in.client, link, context);
            count++;
        }
    }
    return count;
}

static void list_client(struct client *client, struct link *link, void *text)
{
    (void)link;
    client_describe(client, text);
    buffer_append_byte(text, '\n');
}

/* Redis takes any number here, where a filter would refuse one that no client can have. */
static bool list_by_id(struct call *call, struct buffer *text)
{
    for (size_t i = 3; i < call->argc; i++) {
        int64_t id;
        if (!call_integer_in(call, i, INT64_MIN, INT64_MAX, "ERR Invalid client ID", &id))
            return false;
        struct client_filter filter = {0};
        client_filter_add_id(&filter, &call->argv[i]);
        each_selected(call, &filter, list_client, text);
        client_filter_free(&filter);
    }
    return true;
}

/* A further condition would end in a name and its value. */
static bool names_only_ids(const struct call *call)
{
    if (call->argc < 4 || !slice_is(call->argv[2], "id"))
        return false;
    int64_t id;
    for (size_t i = 4; i < call->argc - 1; i++)
        if (!number_parse_integer(call->argv[i], &id))
            return false;
    return true;
}

void cmd_client_list(struct call *call)
{
    struct client_filter filter = {0};
    struct buffer text = {0};
    if (names_only_ids(call)) {
        if (list_by_id(call, &text))
            reply_report(call->reply, &text);
    } else if (client_filter_read(&filter, call)) {
        each_selected(call, &filter, list_client, &text);
        reply_report(call->reply, &text);
    }
    client_filter_free(&filter);
    buffer_free(&text);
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
    struct client_filter filter = {.spared = call->argc > 3 ? call->client : NULL};
    if (call->argc == 3) {
        client_filter_add_address(&filter, &call->argv[2]);
        if (each_selected(call, &filter, close_selected, NULL) > 0)
            reply_ok(call->reply);
        else
            call_fail(call, "ERR No such client");
    } else if (client_filter_read(&filter, call)) {
        reply_integer(call->reply, each_selected(call, &filter, close_selected, NULL));
    }
    client_filter_free(&filter);
    engine_refresh(call->engine); /* too few replicas may be left for the next write */
}
