#include "tools/lab/front/conversation.h"

#include "proto/memory.h"
#include "tools/common/duration.h"

enum {
    KEPT_BYTES_MAX = 256 << 10
};

/* A request whose reply is still to come. In the queue, its error follows it. */
struct awaited {
    size_t size; /* of both, padded */
    size_t error_len;
    size_t confirmations;
    int64_t sent_us;
    void *note;
    bool writes;
    bool resets;
};

static struct awaited *first_awaited(const struct conversation *conversation)
{
    if (conversation->awaited_start == conversation->awaited.len)
        return NULL;
    return (struct awaited *)(void *)(conversation->awaited.data + conversation->awaited_start);
}

static struct slice error_of(const struct awaited *awaited)
{
    return (struct slice){(const char *)(awaited + 1), awaited->error_len};
}

static struct front_request parsed_request(const struct request_parser *parser, int64_t sent_us)
{
    return (struct front_request){.arguments = BUFFER_ITEMS(&parser->arguments, struct slice),
                                  .count = BUFFER_COUNT(&parser->arguments, struct slice),
                                  .sent_us = sent_us};
}

static void tell_reply(struct conversation *conversation, const struct front_request *request,
                       struct front_reply reply)
{
    const struct front_observer *observer = conversation->observer;
    if (observer != NULL && observer->on_reply != NULL)
        observer->on_reply(observer->context, &conversation->client, request, &reply);
}

static void tell_awaited(struct conversation *conversation, const struct awaited *awaited,
                         struct front_reply reply)
{
    struct front_request request = {
        .sent_us = awaited->sent_us, .is_rejected = awaited->error_len > 0, .note = awaited->note};
    tell_reply(conversation, &request, reply);
}

static void settle_first(struct conversation *conversation, struct front_reply reply)
{
    const struct awaited *awaited = first_awaited(conversation);
    if (conversation->observer != NULL)
        tell_awaited(conversation, awaited, reply);
    struct buffer *queue = &conversation->awaited;
    conversation->awaited_start += awaited->size;
    if (conversation->awaited_start == queue->len) {
        conversation->awaited_start = queue->len = 0;
        if (queue->capacity > KEPT_BYTES_MAX)
            buffer_free(queue);
    } else if (conversation->awaited_start > KEPT_BYTES_MAX + queue->len / 2) {
        buffer_drop_front(queue, conversation->awaited_start);
        conversation->awaited_start = 0;
    }
}

void conversation_drop_observer(struct conversation *conversation)
{
    const struct front_observer *observer = conversation->observer;
    if (observer == NULL)
        return;
    struct front_reply unknown = {.fate = REPLY_UNKNOWN, .at_us = monotonic_us()};
    for (size_t at = conversation->awaited_start; at < conversation->awaited.len;) {
        const struct awaited *awaited = (void *)(conversation->awaited.data + at);
        tell_awaited(conversation, awaited, unknown);
        at += awaited->size;
    }
    if (observer->on_close != NULL)
        observer->on_close(observer->context, &conversation->client, unknown.at_us);
    conversation->observer = NULL;
}

/* From here on, bytes pass unread. */
static void turn_opaque(struct conversation *conversation)
{
    conversation_drop_observer(conversation);
    conversation->awaited_start = conversation->awaited.len = 0;
    conversation->is_opaque = true;
}

void conversation_begin(struct conversation *conversation)
{
    conversation->client.name = "";
    conversation->parser.argument_len_max = INT32_MAX;
    const struct front_observer *observer = conversation->observer;
    if (observer != NULL && observer->on_open != NULL)
        observer->on_open(observer->context, &conversation->client);
}

void conversation_end(struct conversation *conversation)
{
    conversation_drop_observer(conversation);
    request_parser_free(&conversation->parser);
    buffer_free(&conversation->partial_request);
    buffer_free(&conversation->partial_reply);
    buffer_free(&conversation->awaited);
    free(conversation->name);
}

static void rename_client(struct conversation *conversation, struct slice name)
{
    free(conversation->name);
    conversation->client.name = conversation->name = memory_copy_text(name);
    conversation->on_renamed(conversation->owner);
}

/* Follows what a request does to its connection. False if it will get no reply. */
static bool follow_state(struct conversation *conversation, const struct front_request *request)
{
    const struct slice *words = request->arguments;
    bool is_skipped = conversation->skips_next_reply;
    conversation->skips_next_reply = false;
    if (request->count == 3 && slice_is(words[0], "CLIENT")) {
        if (slice_is(words[1], "SETNAME"))
            rename_client(conversation, words[2]);
        else if (slice_is(words[1], "REPLY") && slice_is(words[2], "SKIP"))
            is_skipped = conversation->skips_next_reply = true;
        else if (slice_is(words[1], "REPLY") && slice_is(words[2], "OFF"))
            conversation->replies_are_off = true;
        else if (slice_is(words[1], "REPLY") && slice_is(words[2], "ON"))
            is_skipped = conversation->replies_are_off = false;
    } else if (slice_is(words[0], "HELLO")) {
        for (size_t i = 2; i + 1 < request->count; i += slice_is(words[i], "AUTH") ? 3 : 2)
            if (slice_is(words[i], "SETNAME"))
                rename_client(conversation, words[i + 1]);
    } else if (slice_is(words[0], "RESET")) {
        rename_client(conversation, SLICE(""));
        conversation->replies_are_off = false;
    }
    return !is_skipped && !conversation->replies_are_off;
}

static bool names_a_subscription(struct slice word)
{
    size_t len = sizeof "subscribe" - 1;
    return word.len >= len && word.len <= len + 3 &&
           slice_is(slice_after(word, word.len - len), "subscribe");
}

static bool starts_another_protocol(struct slice name)
{
    return slice_is(name, "MONITOR") || slice_is(name, "PSYNC") || slice_is(name, "SYNC") ||
           slice_is(name, "LAPSE.SYNC");
}

static const char *error_for(const struct conversation *conversation, unsigned traits)
{
    for (int i = FAULT_SOURCES - 1; i >= 0; i--)
        if ((conversation->faults[i]->rejection.traits & traits) != 0)
            return conversation->faults[i]->rejection.text;
    return NULL;
}

static void await_reply(struct conversation *conversation, const struct front_request *request,
                        unsigned traits, const char *error)
{
    struct slice name = request->arguments[0];
    bool commits = slice_is(name, "EXEC");
    struct buffer *queue = &conversation->awaited;
    size_t start = queue->len;
    struct awaited awaited = {
        .confirmations = !names_a_subscription(name) ? 0 : request->count - (request->count > 1),
        .sent_us = request->sent_us,
        .note = request->note,
        .writes = commits ? conversation->transaction_writes : (traits & TRAIT_WRITES) != 0,
        .resets = slice_is(name, "RESET")};
    conversation->transaction_writes = !commits && !slice_is(name, "MULTI") &&
                                       (conversation->transaction_writes || awaited.writes);
    buffer_extend(queue, sizeof awaited);
    if (error != NULL)
        buffer_printf(queue, "-%s%s\r\n",
                      commits ? "EXECABORT Transaction discarded because of: " : "", error);
    awaited.error_len = queue->len - start - sizeof awaited;
    buffer_extend(queue, -queue->len % _Alignof(struct awaited));
    awaited.size = queue->len - start;
    memcpy(queue->data + start, &awaited, sizeof awaited);
}

static void pass_request(struct conversation *conversation, struct slice bytes, int64_t now_us,
                         struct buffer *out)
{
    struct front_request request = parsed_request(&conversation->parser, now_us);
    if (request.count == 0 || starts_another_protocol(request.arguments[0])) {
        buffer_append(out, bytes);
        if (request.count > 0)
            turn_opaque(conversation);
        return;
    }
    unsigned traits = commands_traits(conversation->commands, request.arguments, request.count);
    const char *error = error_for(conversation, traits);
    request.is_rejected = error != NULL;
    /* The node gets a command that fails in its place. That keeps the replies in order, and dooms
     * an open transaction as the real error would. */
    if (!request.is_rejected)
        buffer_append(out, bytes);
    else if (slice_is(request.arguments[0], "EXEC"))
        buffer_append(out, SLICE("DISCARD\r\n"));
    else
        buffer_append(out, SLICE("ECHO\r\n"));
    bool gets_reply =
        request.is_rejected ? !conversation->replies_are_off : follow_state(conversation, &request);
    const struct front_observer *observer = conversation->observer;
    if (observer != NULL && observer->on_request != NULL)
        observer->on_request(observer->context, &conversation->client, &request);
    if (gets_reply)
        await_reply(conversation, &request, traits, error);
    else
        tell_reply(conversation, &request,
                   (struct front_reply){.fate = REPLY_UNKNOWN, .at_us = now_us});
}

/* What was left over, followed by the new bytes. */
static struct slice join(struct buffer *partial, struct slice bytes)
{
    if (partial->len == 0)
        return bytes;
    buffer_append(partial, bytes);
    return buffer_slice(partial);
}

static void keep_rest(struct buffer *partial, struct slice rest)
{
    if (partial->len == 0 && rest.len > 0)
        buffer_append(partial, rest);
    else if (rest.len == 0)
        buffer_free(partial);
    else if (rest.len < partial->len)
        buffer_drop_front(partial, partial->len - rest.len);
}

void conversation_take_requests(struct conversation *conversation, struct slice bytes,
                                struct buffer *out)
{
    struct slice rest = join(&conversation->partial_request, bytes);
    int64_t now_us = conversation->observer != NULL ? monotonic_us() : 0;
    while (rest.len > 0 && !conversation->is_opaque) {
        size_t len;
        enum request_status status =
            request_parse(&conversation->parser, &conversation->request_progress, rest, &len);
        if (status == REQUEST_MALFORMED)
            turn_opaque(conversation);
        if (status != REQUEST_COMPLETE)
            break;
        conversation->request_progress = (struct request_progress){0};
        pass_request(conversation, (struct slice){rest.data, len}, now_us, out);
        request_parser_reset(&conversation->parser);
        rest = slice_after(rest, len);
    }
    if (conversation->is_opaque) {
        buffer_append(out, rest);
        rest.len = 0;
    }
    keep_rest(&conversation->partial_request, rest);
}

/* Whether a value answers the first awaited request, where it might be a message or one of
 * several confirmations. */
static bool answers(struct conversation *conversation, struct awaited *awaited, struct slice value)
{
    char type = value.data[0];
    bool confirms = awaited != NULL && awaited->confirmations > 0;
    bool listens = conversation->has_subscriptions[0] || conversation->has_subscriptions[1];
    if (type != '>' && (type != '*' || (!confirms && !listens)))
        return awaited != NULL;
    struct resp_item parts[4] = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        resp_take(&value, &parts[i]);
    struct slice kind = parts[1].text;
    if (!names_a_subscription(kind))
        return type == '*' && awaited != NULL && !slice_is(kind, "message") &&
               !slice_is(kind, "pmessage") && !slice_is(kind, "smessage");
    if (type == '*')
        conversation
            ->has_subscriptions[slice_is(kind, "ssubscribe") || slice_is(kind, "sunsubscribe")] =
            !slice_is(parts[3].text, "0");
    return confirms && --awaited->confirmations == 0;
}

static struct client_faults *loser_of(const struct conversation *conversation,
                                      const struct awaited *awaited)
{
    for (int i = FAULT_SOURCES - 1; awaited != NULL && awaited->writes && i >= 0; i--)
        if (conversation->faults[i]->replies_to_lose > 0)
            return conversation->faults[i];
    return NULL;
}

static void pass_reply(struct conversation *conversation, struct slice value, int64_t now_us,
                       struct buffer *out)
{
    struct awaited *awaited = first_awaited(conversation);
    struct slice unsent = slice_after(value, conversation->passed_len);
    conversation->passed_len = 0;
    if (!answers(conversation, awaited, value)) {
        const struct front_observer *observer = conversation->observer;
        if (observer != NULL && observer->on_push != NULL)
            observer->on_push(observer->context, &conversation->client, value, now_us);
        buffer_append(out, unsent);
        return;
    }
    if (awaited->error_len > 0)
        value = unsent = error_of(awaited);
    if (awaited->resets)
        conversation->has_subscriptions[0] = conversation->has_subscriptions[1] = false;
    struct client_faults *loser = loser_of(conversation, awaited);
    conversation->lost_a_reply =
        loser != NULL && value.data[0] != '-' && !slice_equal(value, SLICE("+QUEUED\r\n"));
    if (conversation->lost_a_reply)
        loser->replies_to_lose--;
    else
        buffer_append(out, unsent);
    settle_first(conversation,
                 (struct front_reply){conversation->lost_a_reply ? REPLY_LOST : REPLY_DELIVERED,
                                      value, now_us});
}

void conversation_take_replies(struct conversation *conversation, struct slice bytes,
                               struct buffer *out)
{
    struct slice rest = join(&conversation->partial_reply, bytes);
    int64_t now_us = conversation->observer != NULL ? monotonic_us() : 0;
    while (rest.len > 0 && !conversation->is_opaque && !conversation->lost_a_reply) {
        enum resp_status status = resp_scan(&conversation->reply_progress, rest);
        if (status == RESP_MALFORMED)
            turn_opaque(conversation);
        if (status != RESP_COMPLETE)
            break;
        size_t len = conversation->reply_progress.checked_len;
        conversation->reply_progress = (struct resp_progress){0};
        pass_reply(conversation, (struct slice){rest.data, len}, now_us, out);
        rest = slice_after(rest, len);
    }
    /* The start of a long reply need not wait for its end, unless a fault may take it away. */
    const struct awaited *awaited = first_awaited(conversation);
    if (!conversation->lost_a_reply && loser_of(conversation, awaited) == NULL &&
        (awaited == NULL || awaited->error_len == 0)) {
        buffer_append(out, slice_after(rest, conversation->passed_len));
        conversation->passed_len = rest.len;
    }
    if (conversation->is_opaque)
        conversation->passed_len = rest.len = 0;
    keep_rest(&conversation->partial_reply, rest);
}
