#include "tools/lab/discovery/session.h"

#include "proto/glob.h"
#include "tools/lab/base/loopback.h"
#include "tools/lab/discovery/query.h"

enum {
    SUBSCRIPTIONS_MAX = 1024
};

struct words {
    const struct slice *items;
    size_t count;
};

static struct slice word(struct words request, size_t index)
{
    return index < request.count ? request.items[index] : SLICE("");
}

struct session session_begin(struct lab *lab, struct control *control)
{
    return (struct session){
        .lab = lab, .control = control, .channels = json_object(), .patterns = json_object()};
}

void session_end(struct session *session)
{
    buffer_free(&session->out.bytes);
    json_decref(session->channels);
    json_decref(session->patterns);
}

static size_t subscription_count(const struct session *session)
{
    return json_object_size(session->channels) + json_object_size(session->patterns);
}

static void change_subscription(struct session *session, const char *command, struct slice name)
{
    json_t *set = command[0] == 'p' ? session->patterns : session->channels;
    bool joins = strstr(command, "unsub") == NULL;
    if (joins && subscription_count(session) >= SUBSCRIPTIONS_MAX) {
        reply_error(&session->out, "ERR too many subscriptions");
        return;
    }
    reply_push(&session->out, 3);
    reply_text(&session->out, command);
    if (name.data == NULL)
        reply_null(&session->out);
    else
        reply_bulk(&session->out, name);
    if (joins)
        json_object_setn_new_nocheck(set, name.data, name.len, json_true());
    else if (name.data != NULL)
        json_object_deln(set, name.data, name.len);
    reply_integer(&session->out, (int64_t)subscription_count(session));
}

static struct slice key_at(void *position)
{
    return (struct slice){json_object_iter_key(position), json_object_iter_key_len(position)};
}

static void answer_subscription(struct session *session, const char *command, struct words request)
{
    json_t *set = command[0] == 'p' ? session->patterns : session->channels;
    for (size_t i = 1; i < request.count; i++)
        change_subscription(session, command, word(request, i));
    if (request.count > 1)
        return;
    if (strstr(command, "unsub") == NULL)
        reply_errorf(&session->out, "ERR wrong number of arguments for '%s' command", command);
    else if (json_object_size(set) == 0)
        change_subscription(session, command, (struct slice){NULL, 0});
    else
        while (json_object_size(set) > 0)
            change_subscription(session, command, key_at(json_object_iter(set)));
}

static void answer_hello(struct reply *out, struct slice version)
{
    if (version.len > 0 && !slice_is(version, "2") && !slice_is(version, "3")) {
        reply_error(out, "NOPROTO unsupported protocol version");
        return;
    }
    if (version.len > 0)
        out->resp3 = slice_is(version, "3");
    static const char *const texts[] = {"server", "redis",    "version", "7.4.0",
                                        "mode",   "sentinel", "proto"};
    reply_map(out, 5);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        reply_text(out, texts[i]);
    reply_integer(out, out->resp3 ? 3 : 2);
    reply_text(out, "modules");
    reply_array(out, 0);
}

static void answer_ping(struct session *session, struct words request)
{
    bool is_message = !session->out.resp3 && subscription_count(session) > 0;
    if (is_message) {
        reply_array(&session->out, 2);
        reply_text(&session->out, "pong");
    }
    if (is_message || request.count > 1)
        reply_bulk(&session->out, word(request, 1));
    else
        reply_status(&session->out, "PONG");
}

static void answer_info(struct reply *out, const struct lab *lab)
{
    struct buffer text = {0};
    buffer_printf(&text,
                  "# Server\r\nredis_version:7.4.0\r\nredis_mode:sentinel\r\n"
                  "server_name:lapse-lab\r\n\r\n# Sentinel\r\nsentinel_masters:1\r\n"
                  "master0:name=%s,status=%s,address=" LOOPBACK ":%d,slaves=%zu,sentinels=1\r\n",
                  lab->options.name, lab->primary->pid != 0 ? "ok" : "sdown", lab->primary->port,
                  lab->node_count - 1);
    reply_verbatim(out, buffer_slice(&text));
    buffer_free(&text);
}

void session_answer(struct session *session, const struct slice *arguments, size_t count)
{
    struct words request = {arguments, count};
    static const char *const subscriptions[] = {"subscribe", "unsubscribe", "psubscribe",
                                                "punsubscribe"};
    const struct lab *lab = session->lab;
    struct reply *out = &session->out;
    struct slice command = word(request, 0);
    for (size_t i = 0; i < COUNT_OF(subscriptions); i++)
        if (slice_is(command, subscriptions[i])) {
            answer_subscription(session, subscriptions[i], request);
            return;
        }
    if (slice_is(command, "sentinel")) {
        discovery_query(session->lab, session->control, arguments, count, out);
    } else if (slice_is(command, "ping")) {
        answer_ping(session, request);
    } else if (slice_is(command, "hello")) {
        answer_hello(out, word(request, 1));
    } else if (slice_is(command, "info")) {
        answer_info(out, lab);
    } else if (slice_is(command, "role")) {
        reply_array(out, 2);
        reply_text(out, "sentinel");
        reply_array(out, 1);
        reply_text(out, lab->options.name);
    } else if (slice_is(command, "quit") ||
               (slice_is(command, "client") &&
                (slice_is(word(request, 1), "setname") || slice_is(word(request, 1), "setinfo")))) {
        reply_ok(out);
        session->leaving = slice_is(command, "quit");
    } else if (slice_is(command, "post") || slice_is(command, "host:")) {
        session->leaving = true; /* a browser, whose next lines any web page can choose */
    } else {
        reply_errorf(out, "ERR unknown command '%.*s': this port answers Sentinel queries only",
                     SLICE_FORMAT(command));
    }
}

/* `pattern` has no data for a plain subscription. */
static void publish_switch(struct session *session, struct slice pattern, struct slice message)
{
    reply_push(&session->out, pattern.data != NULL ? 4 : 3);
    reply_text(&session->out, pattern.data != NULL ? "pmessage" : "message");
    if (pattern.data != NULL)
        reply_bulk(&session->out, pattern);
    reply_text(&session->out, SENTINEL_SWITCH_CHANNEL);
    reply_bulk(&session->out, message);
}

void session_announce_switch(struct session *session, struct slice message)
{
    if (json_object_get(session->channels, SENTINEL_SWITCH_CHANNEL) != NULL)
        publish_switch(session, (struct slice){NULL, 0}, message);
    for (void *at = json_object_iter(session->patterns); at != NULL;
         at = json_object_iter_next(session->patterns, at))
        if (glob_match(key_at(at), SLICE(SENTINEL_SWITCH_CHANNEL)))
            publish_switch(session, key_at(at), message);
}
