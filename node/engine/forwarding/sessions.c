#include "node/engine/forwarding/sessions.h"

#include "node/clients/auth/acl.h"
#include "node/clients/client/budget.h"
#include "node/clients/client/output.h"
#include "node/clients/keys/transaction.h"
#include "node/engine/commands/dispatch.h"
#include "proto/memory.h"

enum {
    FRAME_TARGET_BYTES = 256 << 10,
    /* Beyond this, a replica must read some replies before more of its commands run. */
    UNREAD_BYTES_MAX = 64 << 20,
    BATCH_REQUESTS = 256,
    KEPT_BYTES = 4096,
    ADDRESS_LEN_MAX = 200,
};

/* The link from one replica. */
struct downlink {
    struct sessions *sessions;
    struct link_owner owner;
    struct link *link;
    LIST_ENTRY(downlink) in_all;
    struct buffer slots;   /* struct session *, or NULL */
    struct buffer records; /* for the next frame */
    bool is_backed_up;
};

struct session {
    struct client client;
    struct downlink *downlink;
    struct session_id id;
    struct buffer input; /* what has not run */
    TAILQ_ENTRY(session) in_ready;
    bool is_ready;
    bool is_ending;      /* it runs nothing more, and ends once what has run is answered */
    const char *refusal; /* the reason, unless it was recalled */
};

static struct session *session_of(struct client *client)
{
    return CONTAINER_OF(client, struct session, client);
}

static struct session **slots_of(const struct downlink *downlink)
{
    return BUFFER_ITEMS(&downlink->slots, struct session *);
}

static size_t slot_count(const struct downlink *downlink)
{
    return BUFFER_COUNT(&downlink->slots, struct session *);
}

static bool may_run(const struct session *session)
{
    return session->client.state == CLIENT_READY && session->input.len > 0 && !session->is_ending &&
           !session->downlink->is_backed_up && session->downlink->link->state != LINK_DROPPED;
}

static void set_ready(struct session *session, bool is_ready)
{
    struct sessions *sessions = session->downlink->sessions;
    if (is_ready && !session->is_ready)
        TAILQ_INSERT_TAIL(&sessions->ready, session, in_ready);
    else if (!is_ready && session->is_ready)
        TAILQ_REMOVE(&sessions->ready, session, in_ready);
    session->is_ready = is_ready;
}

static void release(struct session *session)
{
    struct sessions *sessions = session->downlink->sessions;
    set_ready(session, false);
    slots_of(session->downlink)[session->id.slot] = NULL;
    sessions->engine->clients.session_count--;
    sessions->release(sessions->engine, &session->client);
    buffer_free(&session->input);
    free(session);
}

static void begin_ending(struct session *session, const char *refusal)
{
    if (!session->is_ending)
        session->refusal = refusal;
    session->is_ending = true;
    client_attend(&session->client);
}

/* Receiving */

/* Leaves the words of the last request in the parser. Returns how many requests, or 0 if they are
 * malformed. */
static size_t check_requests(struct request_parser *parser, struct slice body)
{
    size_t count = 0;
    parser->argument_len_max = RECORD_BODY_MAX;
    for (size_t len; body.len > 0; body = slice_after(body, len), count++) {
        parser->arguments.len = 0;
        if (body.data[0] != '*' ||
            request_parse(parser, &(struct request_progress){0}, body, &len) != REQUEST_COMPLETE ||
            parser->arguments.len == 0)
            return 0;
    }
    return count;
}

/* The address goes into CLIENT LIST and the log. */
static bool check_login(struct request_parser *parser, struct slice body)
{
    if (check_requests(parser, body) != 1 ||
        BUFFER_COUNT(&parser->arguments, struct slice) != LOGIN_WORDS)
        return false;
    struct slice address = BUFFER_ITEMS(&parser->arguments, struct slice)[LOGIN_ADDRESS];
    for (size_t i = 0; i < address.len; i++) {
        if ((unsigned char)address.data[i] < ' ')
            return false;
    }
    return address.len <= ADDRESS_LEN_MAX;
}

static bool is_well_formed(struct downlink *downlink, struct slice records)
{
    struct request_parser *parser = &downlink->sessions->parser;
    size_t count = slot_count(downlink);
    while (records.len > 0) {
        struct record record;
        if (!record_take(&records, &record) || record.kind >= RECORD_REPLIES)
            return false;
        count += record.kind == RECORD_LOGIN && record.flags == RECORD_OPENS &&
                 record.session.slot == count;
        if (record.session.slot >= count ||
            (record.kind == RECORD_LOGIN && !check_login(parser, record.body)) ||
            (record.kind == RECORD_REQUESTS && check_requests(parser, record.body) == 0))
            return false;
    }
    return true;
}

static struct session *open_session(struct downlink *downlink, struct session_id id,
                                    struct slice address)
{
    struct engine *engine = downlink->sessions->engine;
    if (id.slot == slot_count(downlink))
        *BUFFER_PUSH(&downlink->slots, struct session *) = NULL;
    if (slots_of(downlink)[id.slot] != NULL)
        release(slots_of(downlink)[id.slot]);
    struct session *session = slots_of(downlink)[id.slot] = memory_zeroed(1, sizeof *session);
    session->downlink = downlink;
    session->id = id;
    struct buffer via = {0};
    buffer_printf(&via, "%s:%d", ADDRESS_FORMAT(downlink->link->address));
    char *text = memory_copy_text(address);
    client_init(&session->client, &engine->clients, text, via.data);
    free(text);
    buffer_free(&via);
    session->client.attention = &downlink->sessions->attention;
    session->client.is_session = true;
    engine->clients.session_count++;
    /* WAIT covers what the client wrote in earlier sessions too. */
    client_writes_of(&engine->confirmations, &session->client)->written_offset =
        replication_offset(&engine->sync.replication);
    if (engine->clients.count > (size_t)engine->config->maxclients)
        begin_ending(session, "ERR max number of clients reached on the primary");
    return session;
}

/* The replica's word counts for nothing: the client's own password must do here. */
static void log_in(struct downlink *downlink, struct session *session, const struct record *record)
{
    struct engine *engine = downlink->sessions->engine;
    struct request_parser *parser = &downlink->sessions->parser;
    check_requests(parser, record->body);
    const struct slice *words = BUFFER_ITEMS(&parser->arguments, struct slice);
    if (session == NULL)
        session = open_session(downlink, record->session, words[LOGIN_ADDRESS]);
    struct reply unused = {0};
    struct call call = {.argv = &SLICE("AUTH"), .argc = 1, .reply = &unused, .engine = engine};
    call.client = &session->client;
    call.host = &engine->call_host;
    if (!acl_log_in(engine->acl, &call, words[LOGIN_USER], words[LOGIN_PASSWORD]))
        begin_ending(session, "NOPERM The primary does not accept this connection's user and "
                              "password, so the command has not run");
    buffer_free(&unused.bytes);
}

static void take_requests(struct session *session, const struct record *record)
{
    struct client *client = &session->client;
    const struct engine *engine = session->downlink->sessions->engine;
    if (record->database >= engine->store->database_count)
        begin_ending(session, "ERR DB index is out of range on the primary");
    if (session->input.len + record->body.len > engine->config->client_query_buffer_limit)
        begin_ending(session, "ERR The commands pass the primary's client-query-buffer-limit");
    if (session->is_ending)
        return;
    client->database = record->database;
    client->reply.resp3 = (record->flags & RECORD_RESP3) != 0;
    client->no_touch = (record->flags & RECORD_NO_TOUCH) != 0;
    if ((record->flags & RECORD_WATCHES) == 0)
        transaction_unwatch(client);
    client->transaction.watch_broken |= (record->flags & RECORD_WATCH_BROKEN) != 0;
    buffer_append(&session->input, record->body);
    atomic_store_explicit(&client->received_len, client->received_len + record->body.len,
                          memory_order_relaxed);
    atomic_store_explicit(&client->input_bytes, session->input.len, memory_order_relaxed);
    if (session->input.len > KEPT_BYTES)
        client_budget_note_growth(client);
    set_ready(session, may_run(session));
}

static bool receive(struct link_owner *owner, const struct forwarded *frame)
{
    struct downlink *downlink = CONTAINER_OF(owner, struct downlink, owner);
    if (!is_well_formed(downlink, frame->records))
        return false;
    struct record record;
    for (struct slice rest = frame->records; record_take(&rest, &record);) {
        uint32_t slot = record.session.slot;
        struct session *session = slot < slot_count(downlink) ? slots_of(downlink)[slot] : NULL;
        if (session != NULL && session->id.serial != record.session.serial)
            session = NULL;
        if (record.kind == RECORD_LOGIN && (session != NULL || record.flags == RECORD_OPENS))
            log_in(downlink, session, &record);
        else if (session == NULL)
            continue; /* it has ended, and the news is on its way */
        else if (record.kind == RECORD_REQUESTS)
            take_requests(session, &record);
        else if (record.kind == RECORD_RECALL)
            begin_ending(session, NULL);
        else
            release(session);
    }
    return true;
}

/* Running */

static void gather(struct sessions *sessions, struct session *session)
{
    struct request_parser *parser = &sessions->parser;
    struct slice rest = buffer_slice(&session->input);
    client_limit_reply(&session->client);
    for (size_t len; rest.len > 0; rest = slice_after(rest, len)) {
        size_t earlier_len = parser->arguments.len;
        if (request_parse(parser, &(struct request_progress){0}, rest, &len) != REQUEST_COMPLETE)
            break;
        size_t argc = (parser->arguments.len - earlier_len) / sizeof(struct slice);
        *BUFFER_PUSH(&sessions->requests, struct request) =
            (struct request){&session->client, NULL, argc, len};
    }
    if (rest.len == session->input.len)
        begin_ending(session, "ERR An argument passes the primary's proto-max-bulk-len");
}

static void drop_consumed(struct session *session)
{
    struct client *client = &session->client;
    buffer_drop_front(&session->input, client->consumed_len);
    if (session->input.len == 0 && session->input.capacity > KEPT_BYTES)
        buffer_free(&session->input);
    atomic_store_explicit(&client->input_bytes, session->input.len, memory_order_relaxed);
    client->consumed_before_len += client->consumed_len;
    client->consumed_len = 0;
    client_attend(client);
}

static void run_batch(struct sessions *sessions)
{
    struct session *session;
    request_parser_reset(&sessions->parser);
    sessions->parser.argument_len_max = sessions->engine->config->proto_max_bulk_len;
    sessions->requests.len = 0;
    while (BUFFER_COUNT(&sessions->requests, struct request) < BATCH_REQUESTS &&
           (session = TAILQ_FIRST(&sessions->ready)) != NULL) {
        set_ready(session, false);
        if (may_run(session))
            gather(sessions, session);
    }
    struct request *requests = BUFFER_ITEMS(&sessions->requests, struct request);
    size_t count = BUFFER_COUNT(&sessions->requests, struct request);
    const struct slice *argv = BUFFER_ITEMS(&sessions->parser.arguments, struct slice);
    for (size_t i = 0; i < count; argv += requests[i++].argc)
        requests[i].argv = argv;
    dispatch_requests(sessions->engine, requests, count);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || requests[i].client != requests[i - 1].client)
            drop_consumed(session_of(requests[i].client));
    }
}

void sessions_run(struct sessions *sessions)
{
    if (TAILQ_EMPTY(&sessions->ready))
        return;
    int64_t start_ns = engine_clock_ns(sessions->engine);
    while (!TAILQ_EMPTY(&sessions->ready))
        run_batch(sessions);
    sessions->engine->client_work_us += (engine_clock_ns(sessions->engine) - start_ns) / 1000;
}

/* Sending */

static void post(struct session *session, enum record_kind kind, struct slice body)
{
    struct downlink *downlink = session->downlink;
    if (downlink->link->state == LINK_DROPPED)
        return;
    record_append(&downlink->records,
                  &(struct record){kind, session->id, 0, session->client.database, body});
    if (downlink->records.len >= FRAME_TARGET_BYTES)
        forwarding_link_send(downlink->link, &downlink->records);
}

static void post_replies(struct session *session)
{
    struct client *client = &session->client;
    struct buffer *output = &client->reply.bytes;
    size_t len = client->held_from < client_output_position(client)
                     ? client->held_from - client->dropped_len
                     : output->len;
    if (len == 0)
        return;
    post(session, RECORD_REPLIES, (struct slice){output->data, len});
    buffer_drop_front(output, len);
    client->dropped_len += len;
    if (output->len == 0 && output->capacity > KEPT_BYTES)
        buffer_free(output);
    if (client->state == CLIENT_THROTTLED)
        client->state = CLIENT_READY;
}

/* Whether each of its requests has been answered, or has not run and will not. */
static bool has_come_to_rest(struct session *session)
{
    struct client *client = &session->client;
    if (client->wait != NULL && (client->last_command->flags & CMD_BLOCKING) != 0)
        wait_cancel(client);
    return uplink_withdraw(session->downlink->sessions->uplink, client) && client->wait == NULL &&
           client->reply.bytes.len == 0;
}

static void attend(struct session *session)
{
    struct client *client = &session->client;
    if (client->reply.bytes.len > RECORD_BODY_MAX)
        client_close(client);
    if (client->state != CLIENT_CLOSED)
        post_replies(session);
    if (client->state == CLIENT_CLOSED || client->state == CLIENT_LEAVING) {
        post(session, RECORD_KILLED, SLICE(""));
    } else if (session->is_ending && has_come_to_rest(session)) {
        post(session, session->refusal != NULL ? RECORD_REFUSED : RECORD_RETURNED,
             slice_of(session->refusal != NULL ? session->refusal : ""));
    } else {
        set_ready(session, may_run(session));
        return;
    }
    release(session);
}

static void review_backlog(struct downlink *downlink)
{
    bool was_backed_up = downlink->is_backed_up;
    downlink->is_backed_up = feed_own_bytes(&downlink->link->output) > UNREAD_BYTES_MAX;
    for (size_t i = 0; was_backed_up && !downlink->is_backed_up && i < slot_count(downlink); i++) {
        if (slots_of(downlink)[i] != NULL)
            set_ready(slots_of(downlink)[i], may_run(slots_of(downlink)[i]));
    }
}

bool sessions_send(struct sessions *sessions)
{
    bool has_sent = !TAILQ_EMPTY(&sessions->attention);
    struct client *client;
    while ((client = TAILQ_FIRST(&sessions->attention)) != NULL) {
        TAILQ_REMOVE(&sessions->attention, client, in_attention);
        client->needs_attention = false;
        attend(session_of(client));
    }
    struct downlink *downlink;
    LIST_FOREACH (downlink, &sessions->downlinks, in_all) {
        if (downlink->link->state == LINK_DROPPED)
            continue;
        has_sent |= forwarding_link_send(downlink->link, &downlink->records);
        review_backlog(downlink);
    }
    if (!TAILQ_EMPTY(&sessions->ready))
        sessions->engine->sync.replication.wake_at_us = sessions->engine->state.now_us;
    return has_sent;
}

/* Links */

static void on_released(struct link_owner *owner)
{
    struct downlink *downlink = CONTAINER_OF(owner, struct downlink, owner);
    for (size_t i = 0; i < slot_count(downlink); i++) {
        if (slots_of(downlink)[i] != NULL)
            release(slots_of(downlink)[i]);
    }
    LIST_REMOVE(downlink, in_all);
    buffer_free(&downlink->slots);
    buffer_free(&downlink->records);
    free(downlink);
}

struct link *sessions_accept(struct sessions *sessions, const struct hello *hello)
{
    struct downlink *downlink = memory_allocate(sizeof *downlink);
    *downlink = (struct downlink){sessions, .owner = {.receive = receive, .released = on_released}};
    downlink->link =
        forwarding_link_accept(&sessions->engine->sync.replication, hello, &downlink->owner);
    LIST_INSERT_HEAD(&sessions->downlinks, downlink, in_all);
    return downlink->link;
}

void sessions_init(struct sessions *sessions, struct engine *engine, struct uplink *uplink,
                   release_client_fn *release_client)
{
    *sessions = (struct sessions){engine, uplink, .release = release_client};
    TAILQ_INIT(&sessions->attention);
    TAILQ_INIT(&sessions->ready);
}

void sessions_free(struct sessions *sessions)
{
    request_parser_free(&sessions->parser);
    buffer_free(&sessions->requests);
}
