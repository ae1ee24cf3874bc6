/* CLIENT TRACKING, and the subcommands that go with it. */
#include "node/clients/tracking/tracking.h"
#include "node/admin/common/internal.h"
#include "node/admin/connections/subcommands.h"
#include "proto/field.h"

#define OFF_AND_ON                                                               \
    "before disabling tracking for this client, and then re-enabling it with a " \
    "different mode."

struct tracking_request {
    struct tracking_options options;
    struct client *redirect;
    struct buffer prefixes; /* struct slice */
};

static bool read_redirect(struct call *call, size_t position, struct tracking_request *request)
{
    int64_t id;
    if (request->redirect != NULL)
        return call_fail(call, "ERR A client can only redirect to a single other client");
    if (!call_integer(call, position, &id))
        return false;
    request->options.redirect_id = (uint64_t)id;
    request->redirect = clients_find(&call->engine->clients, id);
    /* A session carries only replies: its replica would take a push for one. */
    return (request->redirect != NULL && !request->redirect->is_session) ||
           call_fail(call, "ERR The client ID you want redirect to does not exist");
}

static bool read_options(struct call *call, struct tracking_request *request)
{
    for (size_t i = 3; i < call->argc; i++) {
        struct slice word = call->argv[i];
        bool has_value = i + 1 < call->argc;
        if (slice_is(word, "bcast"))
            request->options.broadcast = true;
        else if (slice_is(word, "optin"))
            request->options.opt_in = true;
        else if (slice_is(word, "optout"))
            request->options.opt_out = true;
        else if (slice_is(word, "noloop"))
            request->options.no_loop = true;
        else if (slice_is(word, "prefix") && has_value)
            *BUFFER_PUSH(&request->prefixes, struct slice) = call->argv[++i];
        else if (!slice_is(word, "redirect") || !has_value)
            return call_fail(call, ERR_SYNTAX);
        else if (!read_redirect(call, ++i, request))
            return false;
    }
    return true;
}

static bool options_agree(struct call *call, const struct tracking_request *request)
{
    const struct tracking_options *wanted = &request->options;
    const struct tracking_options *current =
        call->client->tracking != NULL ? &call->client->tracking->options : wanted;
    if (!wanted->broadcast && request->prefixes.len > 0)
        return call_fail(call, "ERR PREFIX option requires BCAST mode to be enabled");
    if (wanted->broadcast != current->broadcast)
        return call_fail(call, "ERR You can't switch BCAST mode on/off " OFF_AND_ON);
    if (wanted->broadcast && (wanted->opt_in || wanted->opt_out))
        return call_fail(call, "ERR OPTIN and OPTOUT are not compatible with BCAST");
    if (wanted->opt_in && wanted->opt_out)
        return call_fail(call, "ERR You can't specify both OPTIN mode and OPTOUT mode");
    if ((wanted->opt_in && current->opt_out) || (wanted->opt_out && current->opt_in))
        return call_fail(call, "ERR You can't switch OPTIN/OPTOUT mode " OFF_AND_ON);
    return true;
}

static bool are_apart(struct call *call, struct slice prefix, struct slice other, const char *whose)
{
    size_t common = prefix.len < other.len ? prefix.len : other.len;
    if (!slice_equal((struct slice){prefix.data, common}, (struct slice){other.data, common}))
        return true;
    reply_errorf(call->reply,
                 "ERR Prefix '%.*s' overlaps with %s prefix '%.*s'. Prefixes for a single client "
                 "must not overlap.",
                 SLICE_FORMAT(prefix), whose, SLICE_FORMAT(other));
    return false;
}

static bool prefixes_are_apart(struct call *call, const struct slice *prefixes, size_t count)
{
    const struct client_tracking *own = call->client->tracking;
    size_t own_count = own != NULL ? own->prefixes.count : 0;
    if (own_count + count > TRACKING_PREFIXES_MAX) {
        reply_errorf(call->reply, "ERR A client can track at most %d prefixes",
                     TRACKING_PREFIXES_MAX);
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        const struct interest *each = own_count > 0 ? TAILQ_FIRST(&own->prefixes.items) : NULL;
        for (; each != NULL; each = TAILQ_NEXT(each, in_client)) {
            if (!are_apart(call, prefixes[i], topic_name(each->topic), "an existing"))
                return false;
        }
        for (size_t other = i + 1; other < count; other++) {
            if (!are_apart(call, prefixes[i], prefixes[other], "another provided"))
                return false;
        }
    }
    return true;
}

static bool switch_tracking(struct call *call, const struct tracking_request *request)
{
    const struct slice *prefixes = BUFFER_ITEMS(&request->prefixes, struct slice);
    size_t count = BUFFER_COUNT(&request->prefixes, struct slice);
    if (slice_is(call->argv[2], "off")) {
        tracking_stop(call->engine->tracking, call->client);
        return true;
    }
    if (!slice_is(call->argv[2], "on"))
        return call_fail(call, ERR_SYNTAX);
    if (!options_agree(call, request) || !prefixes_are_apart(call, prefixes, count))
        return false;
    tracking_start(call->engine->tracking, call->client, request->options, request->redirect);
    for (size_t i = 0; i < count; i++)
        tracking_add_prefix(call->engine->tracking, call->client, prefixes[i]);
    if (request->options.broadcast && count == 0)
        tracking_add_prefix(call->engine->tracking, call->client, SLICE(""));
    return true;
}

void cmd_client_tracking(struct call *call)
{
    struct tracking_request request = {0};
    if (read_options(call, &request) && switch_tracking(call, &request))
        reply_ok(call->reply);
    buffer_free(&request.prefixes);
}

void cmd_client_caching(struct call *call)
{
    struct client_tracking *own = call->client->tracking;
    bool is_yes = slice_is(call->argv[2], "yes");
    if (own == NULL) {
        call_fail(call, "ERR CLIENT CACHING can be called only when the client is in tracking mode "
                        "with OPTIN or OPTOUT mode enabled");
    } else if (!is_yes && !slice_is(call->argv[2], "no")) {
        call_fail(call, ERR_SYNTAX);
    } else if (is_yes ? own->options.opt_in : own->options.opt_out) {
        own->caching = true;
        reply_ok(call->reply);
    } else {
        reply_errorf(call->reply,
                     "ERR CLIENT CACHING %s is only valid when tracking is enabled in %s mode.",
                     is_yes ? "YES" : "NO", is_yes ? "OPTIN" : "OPTOUT");
    }
}

void cmd_client_getredir(struct call *call)
{
    reply_integer(call->reply, tracking_redirect_id(call->client));
}

void cmd_client_trackinginfo(struct call *call)
{
    static const struct client_tracking off;
    const struct client *client = call->client;
    const struct client_tracking *own = client->tracking != NULL ? client->tracking : &off;
    const struct tracking_options *options = &own->options;
    const struct named_flag flags[] = {
        {own == &off ? "off" : "on", true},
        {"bcast", options->broadcast},
        {"optin", options->opt_in},
        {"caching-yes", options->opt_in && own->caching},
        {"optout", options->opt_out},
        {"caching-no", options->opt_out && own->caching},
        {"noloop", options->no_loop},
        {"broken_redirect", tracking_redirect_is_broken(client)},
    };
    struct reply *reply = call->reply;
    reply_map(reply, 3);
    reply_text(reply, "flags");
    reply_flags(reply, flags, COUNT_OF(flags), reply_text);
    field_integer(reply, "redirect", tracking_redirect_id(client));
    reply_text(reply, "prefixes");
    reply_array(reply, own->prefixes.count);
    const struct interest *each = TAILQ_FIRST(&own->prefixes.items);
    for (size_t left = own->prefixes.count; left > 0; left--, each = TAILQ_NEXT(each, in_client))
        reply_bulk(reply, topic_name(each->topic));
}
