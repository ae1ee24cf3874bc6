#include "node/clients/admission.h"

#include "node/clients/acl.h"
#include "node/clients/transaction.h"

enum {
    QUOTED_LEN_MAX = 128,
    HTTP_WARNING_INTERVAL_US = 60 * 1000 * 1000,
};

/* What a transaction can do only if all its commands can. */
static const unsigned PERMISSIVE_FLAGS = CMD_LOADING | CMD_STALE;
/* What a transaction does if any of its commands does. */
static const unsigned EFFECT_FLAGS = CMD_READ | CMD_WRITE | CMD_GROWS | CMD_MAY_REPLICATE;
static const unsigned CHANGING_FLAGS = CMD_WRITE | CMD_MAY_REPLICATE;

static int quoted_len(struct slice text, size_t used)
{
    return (int)(text.len < QUOTED_LEN_MAX - used ? text.len : QUOTED_LEN_MAX - used);
}

/* A web page can make a browser send commands in the body of a request, as often as it likes. */
static void close_web_client(struct client *client)
{
    struct hub *hub = client->hub;
    if (hub->now_us >= hub->next_http_warning_us) {
        hub->next_http_warning_us = hub->now_us + HTTP_WARNING_INTERVAL_US;
        log_warning(hub->log, "Closing %s: it speaks HTTP. This is logged once a minute at most",
                    client->address);
    }
    client_close(client);
}

static void refuse_unknown(struct call *call)
{
    const struct slice *argv = call->argv;
    struct buffer text = {0};
    if (command_find(&call->hub->commands, argv[0]) != NULL) {
        command_append_upper_case(&text, argv[0]);
        reply_errorf(call->reply, "ERR unknown subcommand '%.*s'. Try %.*s HELP.",
                     quoted_len(argv[1], 0), argv[1].data, SLICE_FORMAT(text));
    } else if (slice_is(argv[0], "post") || slice_is(argv[0], "host:")) {
        close_web_client(call->client);
    } else {
        for (size_t i = 1; i < call->argc && text.len < QUOTED_LEN_MAX; i++)
            buffer_printf(&text, "'%.*s' ", quoted_len(argv[i], text.len), argv[i].data);
        reply_errorf(call->reply, "ERR unknown command '%.*s', with args beginning with: %.*s",
                     quoted_len(argv[0], 0), argv[0].data, SLICE_FORMAT(buffer_slice(&text)));
    }
    buffer_free(&text);
}

static inline enum verdict ask_gates(struct call *call, unsigned flags)
{
    for (const struct gate *gate = call->hub->gates; gate != NULL; gate = gate->next) {
        if ((gate->concerns & flags) == 0 || gate->admit == NULL)
            continue;
        enum verdict verdict = gate->admit(gate->context, call, flags);
        if (verdict == VERDICT_REFUSE || (verdict == VERDICT_PARK && call->origin != ORIGIN_SCRIPT))
            return verdict;
    }
    return VERDICT_RUN;
}

static inline enum verdict ask_node(struct call *call, unsigned flags)
{
    enum verdict verdict = ask_gates(call, flags);
    enum pause_mode pause = call->hub->pause_mode;
    if (verdict == VERDICT_RUN && pause != PAUSE_NONE &&
        (pause == PAUSE_ALL || (flags & CHANGING_FLAGS) != 0))
        return VERDICT_PARK;
    return verdict;
}

/* A health check without a password learns that the node is unfit, but only the error's code. */
static bool refuse_unauthenticated(struct call *call, unsigned flags)
{
    struct buffer *output = &call->reply->bytes;
    size_t end = output->len;
    if ((flags & CMD_HEALTH_CHECK) == 0 || ask_gates(call, flags) != VERDICT_REFUSE)
        return call_fail(call, "NOAUTH Authentication required.");
    while (end < output->len && output->data[end] > ' ')
        end++;
    output->len = end;
    buffer_append(output, SLICE(" This node is not ready. Authenticate to see why\r\n"));
    return false;
}

static bool fits_transaction(struct call *call, unsigned flags)
{
    if ((flags & CMD_NO_MULTI) != 0)
        return call_fail(call, "ERR Command not allowed inside a transaction");
    unsigned together = call->client->transaction.any_flags | flags;
    if ((together & CMD_DEMOTES) != 0 && (together & CHANGING_FLAGS) != 0)
        return call_fail(call, "ERR A transaction cannot both write and make this node a replica, "
                               "since the sync would discard the write");
    return true;
}

static bool fits_subscriber(struct call *call, unsigned *flags)
{
    /* Its PING asks only whether the connection lives, and messages still reach it. */
    if ((*flags & CMD_HEALTH_CHECK) != 0)
        *flags = (*flags & ~(unsigned)CMD_HEALTH_CHECK) | CMD_LOADING;
    if (call->client->reply.resp3 || (*flags & CMD_SUBSCRIBED) != 0)
        return true;
    reply_errorf(call->reply,
                 "ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT "
                 "/ RESET are allowed in this context",
                 call->command->full_name);
    return false;
}

static inline bool fits_client_state(struct call *call, unsigned *flags)
{
    const struct client *client = call->client;
    if (acl_needs_auth(client) && (*flags & CMD_NO_AUTH) == 0)
        return refuse_unauthenticated(call, *flags);
    if (client->transaction.open && !fits_transaction(call, *flags))
        return false;
    if (!acl_admit(call) || (client_is_subscribed(client) && !fits_subscriber(call, flags)))
        return false;
    return call->hub->busy == NULL || (*flags & CMD_BUSY) != 0 || call_fail(call, call->hub->busy);
}

static bool is_exec(const struct call *call)
{
    return call->command != NULL && (call->command->flags & CMD_NOT_QUEUED) != 0 &&
           strcmp(call->command->full_name, "exec") == 0;
}

static inline enum verdict judge(struct call *call, unsigned *flags)
{
    const struct served_command *command = call->command;
    if (command == NULL) {
        refuse_unknown(call);
        return VERDICT_REFUSE;
    }
    if (!command_takes(command->row, call->argc) || command->row->run == NULL) {
        call_fail_arity(call);
        return VERDICT_REFUSE;
    }
    *flags = call_flags(call);
    if (!fits_client_state(call, flags))
        return VERDICT_REFUSE;

    const struct transaction *transaction = &call->client->transaction;
    if (transaction->open && is_exec(call))
        *flags = (*flags & (transaction->all_flags | ~PERMISSIVE_FLAGS)) |
                 (transaction->any_flags & EFFECT_FLAGS);
    return ask_node(call, *flags);
}

static void count_refusal(struct call *call, size_t mark)
{
    if (call->command != NULL)
        call->command->stats.rejected++;
    if (call->reply->bytes.len > mark)
        hub_count_error(call->hub, slice_after(buffer_slice(&call->reply->bytes), mark));
}

/* Turns the error at mark into the cause of an aborted transaction. */
static void blame_refusal(struct buffer *output, size_t mark)
{
    struct slice error = slice_after(buffer_slice(output), mark + 1);
    if (error.len > 4 && memcmp(error.data, "ERR ", 4) == 0) {
        memmove(output->data + mark + 1, error.data + 4, error.len - 4);
        output->len -= 4;
    }
    buffer_insert(output, mark + 1, SLICE("EXECABORT Transaction discarded because of: "));
}

enum verdict admission_check_request(struct call *call, unsigned *flags)
{
    size_t mark = call->reply->bytes.len;
    enum verdict verdict = judge(call, flags);
    if (verdict != VERDICT_REFUSE)
        return verdict;
    struct client *client = call->client;
    if (is_exec(call)) {
        transaction_end(client);
        blame_refusal(&call->reply->bytes, mark);
    } else if (client->transaction.open) {
        client->transaction.refused = true;
    }
    count_refusal(call, mark);
    return verdict;
}

enum verdict admission_check_nested(struct call *call, unsigned flags)
{
    size_t mark = call->reply->bytes.len;
    enum verdict verdict = acl_admit(call) ? ask_gates(call, flags) : VERDICT_REFUSE;
    if (verdict == VERDICT_REFUSE)
        count_refusal(call, mark);
    return verdict;
}

enum verdict admission_check_resumed(struct call *call, unsigned flags)
{
    size_t mark = call->reply->bytes.len;
    enum verdict verdict = acl_admit(call) ? ask_node(call, flags) : VERDICT_REFUSE;
    if (verdict == VERDICT_REFUSE)
        count_refusal(call, mark);
    return verdict;
}

bool admission_check_queued(struct call *call)
{
    size_t mark = call->reply->bytes.len;
    if (acl_admit(call))
        return true;
    count_refusal(call, mark);
    return false;
}
