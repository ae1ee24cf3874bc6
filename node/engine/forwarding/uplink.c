#include "node/engine/forwarding/uplink.h"

#include "node/clients/client/output.h"

#include <sys/param.h>

#define RETRY_US (50 * US_PER_MS)
#define RUN_AGAIN_US US_PER_MS
#define THROTTLE_REVIEW_US (10 * US_PER_MS)
/* The primary speaks five times a second. After this, nothing more is entrusted to it. */
#define SILENCE_US US_PER_SECOND
/* For one that was replaced for its silence, since the next primary waits behind it. */
#define LAST_WORDS_US (20 * US_PER_MS)

#define ERR_NO_PRIMARY \
    "MASTERDOWN No primary took this command within replica-wait-ms, so it has not run"
#define ERR_ANSWER_LOST \
    "UNCONFIRMED The command was sent to the primary, but no answer came, so it may have run"
#define ERR_NOT_APPLIED                                                                    \
    "UNCONFIRMED The primary ran the command, but its changes did not reach this replica " \
    "within replica-wait-ms, or were lost with that primary"
#define ERR_CANNOT_TAKE "READONLY This replica's primary cannot take forwarded commands: "

enum {
    FRAME_TARGET_BYTES = 256 << 10,
    ERROR_LEN_MAX = 300,
};

/* Its records follow it. */
struct answer {
    struct position position;
    int64_t arrived_at_us;
    size_t len;
};

static struct replication *replication_of(const struct uplink *uplink)
{
    return &uplink->engine->sync.replication;
}

static int64_t wait_us(const struct uplink *uplink)
{
    return sync_duration_us(uplink->engine->config->replica_wait_ms, US_PER_MS);
}

static bool is_open(const struct uplink *uplink)
{
    return uplink->link != NULL && uplink->link->state == LINK_FORWARDING;
}

static void set_error(struct buffer *error, const char *start, struct slice rest)
{
    error->len = 0;
    buffer_printf(error, "%s%.*s", start, (int)MIN(rest.len, ERROR_LEN_MAX), rest.data);
}

/* Sessions */

static struct outbox **slots_of(const struct uplink *uplink)
{
    return BUFFER_ITEMS(&uplink->slots, struct outbox *);
}

static size_t slot_count(const struct uplink *uplink)
{
    return BUFFER_COUNT(&uplink->slots, struct outbox *);
}

static bool is_in_flight(const struct outbox *outbox)
{
    return outbox != NULL && !outbox->is_unsent && outbox_count(outbox) > 0;
}

static void post(struct uplink *uplink, const struct record *record)
{
    if (!is_open(uplink))
        return;
    record_append(&uplink->records, record);
    if (uplink->records.len >= FRAME_TARGET_BYTES)
        forwarding_link_send(uplink->link, &uplink->records);
}

static void open_session(struct uplink *uplink, struct outbox *outbox)
{
    uint32_t slot = (uint32_t)slot_count(uplink);
    if (uplink->free_slots.len > 0) {
        uplink->free_slots.len -= sizeof slot;
        memcpy(&slot, uplink->free_slots.data + uplink->free_slots.len, sizeof slot);
    } else {
        BUFFER_PUSH(&uplink->slots, struct outbox *);
    }
    slots_of(uplink)[slot] = outbox;
    outbox->has_session = true;
    outbox->session = (struct session_id){slot, ++uplink->last_serial};
}

static void log_in(struct uplink *uplink, struct outbox *outbox)
{
    const struct client *client = outbox->client;
    unsigned flags = outbox->has_session ? 0 : RECORD_OPENS;
    if (!outbox->has_session)
        open_session(uplink, outbox);
    struct slice words[LOGIN_WORDS] = {
        [LOGIN_ADDRESS] = slice_of(client->address),
        [LOGIN_USER] = slice_of(client->user->name),
        [LOGIN_PASSWORD] = buffer_slice(&client->password),
    };
    struct reply login = {0};
    reply_bulks(&login, words, LOGIN_WORDS);
    post(uplink, &(struct record){RECORD_LOGIN, outbox->session, flags,
                                  .body = buffer_slice(&login.bytes)});
    buffer_free(&login.bytes);
    outbox->login_count = client->login_count;
}

static void end_session(struct uplink *uplink, struct outbox *outbox)
{
    post(uplink, &(struct record){RECORD_CLOSE, .session = outbox->session});
    slots_of(uplink)[outbox->session.slot] = NULL;
    *BUFFER_PUSH(&uplink->free_slots, uint32_t) = outbox->session.slot;
    outbox_lose_session(outbox);
}

static void recall(struct uplink *uplink, struct outbox *outbox)
{
    if (!outbox->is_recalled)
        post(uplink, &(struct record){RECORD_RECALL, .session = outbox->session});
    outbox->is_recalled = true;
}

static void give_up_session(struct uplink *uplink, struct outbox *outbox, const char *error)
{
    end_session(uplink, outbox);
    if (!is_in_flight(outbox))
        return;
    uplink->engine->clients.stats.forwarded_unconfirmed += outbox_count(outbox);
    outbox_fail(outbox, error);
}

/* Commands that wait to be sent */

static void enqueue(struct uplink *uplink, struct outbox *outbox)
{
    outbox->is_unsent = true;
    outbox->unsent_since_us = uplink->engine->state.now_us;
    TAILQ_INSERT_TAIL(&uplink->unsent, outbox, in_unsent);
}

static void dequeue(struct uplink *uplink, struct outbox *outbox)
{
    outbox->is_unsent = outbox->client->burst_is_open = false;
    TAILQ_REMOVE(&uplink->unsent, outbox, in_unsent);
}

/* A session's replies go on at once, and its own replica recalls it. */
static bool must_throttle(const struct outbox *outbox)
{
    return !outbox->client->is_session && client_is_behind(outbox->client);
}

static void review_throttled(struct uplink *uplink)
{
    for (struct outbox *outbox = TAILQ_FIRST(&uplink->throttled), *next; outbox != NULL;
         outbox = next) {
        next = TAILQ_NEXT(outbox, in_unsent);
        if (must_throttle(outbox))
            continue;
        outbox->is_throttled = false;
        TAILQ_REMOVE(&uplink->throttled, outbox, in_unsent);
        enqueue(uplink, outbox);
    }
    replication_is_due(replication_of(uplink), uplink->engine->state.now_us + THROTTLE_REVIEW_US);
}

void uplink_add(struct uplink *uplink, struct call *call)
{
    struct outbox *outbox = outbox_of(call->client);
    outbox_add(outbox, call);
    uplink->engine->clients.stats.forwarded_commands++;
    if (!outbox->is_unsent)
        enqueue(uplink, outbox);
}

bool uplink_withdraw(struct uplink *uplink, struct client *client)
{
    struct outbox *outbox = client->outbox;
    if (outbox == NULL)
        return true;
    outbox->is_withdrawn = true;
    if (outbox->is_unsent) {
        dequeue(uplink, outbox);
        outbox_clear(outbox);
    } else if (is_in_flight(outbox)) {
        recall(uplink, outbox);
    }
    return outbox_count(outbox) == 0;
}

void uplink_forget(struct uplink *uplink, struct client *client)
{
    struct outbox *outbox = client->outbox;
    if (outbox == NULL)
        return;
    if (outbox->is_unsent)
        dequeue(uplink, outbox);
    if (outbox->is_throttled)
        TAILQ_REMOVE(&uplink->throttled, outbox, in_unsent);
    if (outbox->has_session)
        end_session(uplink, outbox);
    outbox_free(outbox);
}

static bool is_served(const struct client *client)
{
    return client->state == CLIENT_FORWARDING || client->state == CLIENT_WAITING;
}

void uplink_run_here(struct uplink *uplink)
{
    if (uplink->engine->state.is_replica)
        return;
    /* Clients may leave while a script runs, so the list is taken from its head. */
    size_t left = 0;
    struct outbox *outbox;
    TAILQ_FOREACH (outbox, &uplink->unsent, in_unsent)
        left++;
    for (; left > 0 && (outbox = TAILQ_FIRST(&uplink->unsent)) != NULL; left--) {
        dequeue(uplink, outbox);
        if (outbox->has_session)
            end_session(uplink, outbox);
        if (is_served(outbox->client))
            outbox_run_here(outbox, uplink->engine);
        else
            outbox_clear(outbox);
        if (outbox_count(outbox) > 0)
            enqueue(uplink, outbox);
    }
}

static void fail_unsent(struct uplink *uplink)
{
    struct replication *replication = replication_of(uplink);
    if (replication->replica && replication->upstream.is_foreign &&
        replication_upstream_is(replication, LINK_FOLLOWING))
        set_error(&uplink->refusal, ERR_CANNOT_TAKE, SLICE("it is not a lapse node"));
    struct outbox *outbox;
    while (replication->replica && (outbox = TAILQ_FIRST(&uplink->unsent)) != NULL) {
        bool is_refused = uplink->refusal.len > 0;
        if (!is_refused &&
            !replication_is_due(replication, outbox->unsent_since_us + wait_us(uplink)))
            break;
        dequeue(uplink, outbox);
        uplink->engine->clients.stats.forwarded_not_run += outbox_count(outbox);
        outbox_fail(outbox, is_refused ? uplink->refusal.data : ERR_NO_PRIMARY);
    }
    uplink->refusal.len = 0;
}

/* Answers */

static bool receive(struct link_owner *owner, const struct forwarded *frame)
{
    struct uplink *uplink = CONTAINER_OF(owner, struct uplink, owner);
    struct record record;
    for (struct slice rest = frame->records; rest.len > 0;) {
        if (!record_take(&rest, &record) || record.kind < RECORD_REPLIES)
            return false;
    }
    if (frame->records.len == 0)
        return true;
    struct answer answer = {frame->position, uplink->engine->state.now_us, frame->records.len};
    buffer_append(&uplink->answers, (struct slice){(const char *)&answer, sizeof answer});
    buffer_append(&uplink->answers, frame->records);
    return true;
}

static void take_replies(struct uplink *uplink, struct outbox *outbox, const struct record *record,
                         uint64_t offset)
{
    struct engine *engine = uplink->engine;
    client_writes_of(&engine->confirmations, outbox->client)->written_offset = offset;
    bool fits = is_in_flight(outbox) && record->database < engine->store->database_count &&
                outbox_answer(outbox, record);
    if (!fits && uplink->link != NULL)
        link_drop(uplink->link, "it sent replies that fit no request");
    /* The end of a recalled session is on its way, and must not meet later commands. */
    if (!fits || (outbox->is_recalled && outbox_count(outbox) == 0))
        give_up_session(uplink, outbox, ERR_ANSWER_LOST);
    else if (outbox_count(outbox) > 0 && must_throttle(outbox))
        recall(uplink, outbox);
}

static void take_back(struct uplink *uplink, struct outbox *outbox, const struct record *record)
{
    end_session(uplink, outbox);
    if (!is_in_flight(outbox))
        return;
    if (record->kind == RECORD_REFUSED) {
        struct buffer error = {0};
        set_error(&error, "", record->body);
        uplink->engine->clients.stats.forwarded_not_run += outbox_count(outbox);
        outbox_fail(outbox, error.data);
        buffer_free(&error);
    } else if (outbox->is_withdrawn) {
        outbox_clear(outbox);
    } else if (must_throttle(outbox)) {
        outbox->is_throttled = true;
        TAILQ_INSERT_TAIL(&uplink->throttled, outbox, in_unsent);
    } else {
        enqueue(uplink, outbox);
    }
}

static void take_records(struct uplink *uplink, struct slice records, uint64_t offset,
                         bool is_applied)
{
    struct record record;
    while (record_take(&records, &record)) {
        uint32_t slot = record.session.slot;
        struct outbox *outbox = slot < slot_count(uplink) ? slots_of(uplink)[slot] : NULL;
        if (outbox == NULL || outbox->session.serial != record.session.serial)
            continue;
        if (record.kind == RECORD_KILLED)
            give_up_session(uplink, outbox, ERR_ANSWER_LOST);
        else if (record.kind != RECORD_REPLIES)
            take_back(uplink, outbox, &record);
        else if (is_applied)
            take_replies(uplink, outbox, &record, offset);
        else
            give_up_session(uplink, outbox, ERR_NOT_APPLIED);
    }
}

static void take_answers(struct uplink *uplink)
{
    struct replication *replication = replication_of(uplink);
    struct slice rest = buffer_slice(&uplink->answers);
    while (rest.len > 0) {
        struct answer answer;
        memcpy(&answer, rest.data, sizeof answer);
        enum history_verdict verdict = history_judge(&replication->history, answer.position);
        bool is_applied = replication->whole && verdict == HISTORY_HOLDS &&
                          answer.position.offset <= replication->log.end;
        if (!is_applied && replication->replica && verdict != HISTORY_LOST &&
            !replication_is_due(replication, answer.arrived_at_us + wait_us(uplink)))
            break;
        take_records(uplink, (struct slice){rest.data + sizeof answer, answer.len},
                     answer.position.offset, is_applied);
        rest = slice_after(rest, sizeof answer + answer.len);
    }
    if (rest.len == 0 && uplink->answers.capacity > FRAME_TARGET_BYTES)
        buffer_free(&uplink->answers);
    else if (rest.len < uplink->answers.len)
        buffer_drop_front(&uplink->answers, uplink->answers.len - rest.len);
}

/* The link */

/* Takes back what has not run, and ends the link once all is accounted for. */
static void leave_former_primary(struct uplink *uplink)
{
    if (uplink->leave_at_us == NEVER)
        uplink->leave_at_us =
            uplink->engine->state.now_us +
            (replication_of(uplink)->leases.lost_its_primary ? LAST_WORDS_US : wait_us(uplink));
    bool is_owed = false;
    for (size_t slot = 0; slot < slot_count(uplink); slot++) {
        if (is_in_flight(slots_of(uplink)[slot])) {
            recall(uplink, slots_of(uplink)[slot]);
            is_owed = true;
        }
    }
    if (!is_owed || replication_is_due(replication_of(uplink), uplink->leave_at_us))
        link_drop(uplink->link, "it is no longer this node's primary");
}

static void review_link(struct uplink *uplink)
{
    struct replication *replication = replication_of(uplink);
    struct link *link = uplink->link;
    if (uplink->leave_at_us != NEVER || !replication->replica ||
        !address_equal(&link->address, &replication->upstream.address))
        leave_former_primary(uplink);
    bool is_patient = is_open(uplink) && uplink->leave_at_us == NEVER;
    int64_t silence_us = is_patient ? MAX(wait_us(uplink), SILENCE_US) : 2 * SILENCE_US;
    if (replication_is_due(replication, link->heard_at_us + silence_us))
        link_drop(link, "it has gone silent");
}

void uplink_settle(struct uplink *uplink)
{
    if (uplink->answers.len > 0)
        take_answers(uplink);
    if (!TAILQ_EMPTY(&uplink->throttled))
        review_throttled(uplink);
    if (uplink->link != NULL) {
        review_link(uplink);
    } else if (uplink->answers.len == 0) {
        for (size_t slot = 0; slot < slot_count(uplink); slot++) {
            if (slots_of(uplink)[slot] != NULL)
                give_up_session(uplink, slots_of(uplink)[slot], ERR_ANSWER_LOST);
        }
        uplink->slots.len = uplink->free_slots.len = 0;
    }
    if (!TAILQ_EMPTY(&uplink->unsent) || uplink->refusal.len > 0)
        fail_unsent(uplink);
}

static void send_outbox(struct uplink *uplink, struct outbox *outbox)
{
    dequeue(uplink, outbox);
    if (!is_served(outbox->client)) {
        outbox_clear(outbox);
    } else if (outbox->requests.len > RECORD_BODY_MAX) {
        outbox_fail(outbox, "ERR The commands are too long to be forwarded");
    } else {
        if (!outbox->has_session || outbox->login_count != outbox->client->login_count)
            log_in(uplink, outbox);
        struct record record = outbox_record(outbox);
        post(uplink, &record);
    }
}

bool uplink_send(struct uplink *uplink)
{
    struct replication *replication = replication_of(uplink);
    int64_t now_us = uplink->engine->state.now_us;
    bool has_unsent = !TAILQ_EMPTY(&uplink->unsent);
    if (has_unsent && !replication->replica)
        replication_is_due(replication, now_us + RUN_AGAIN_US);
    bool may_send =
        has_unsent && replication->replica && replication_upstream_is(replication, LINK_FOLLOWING);
    if (uplink->link == NULL) {
        if (may_send && slot_count(uplink) == 0 && uplink->answers.len == 0 &&
            replication_is_due(replication, uplink->dial_at_us))
            uplink->link = forwarding_link_dial(replication, &uplink->owner);
        return uplink->link != NULL;
    }
    if (!is_open(uplink))
        return uplink->link->state == LINK_DROPPED;
    may_send &= uplink->leave_at_us == NEVER && now_us - uplink->link->heard_at_us < SILENCE_US;
    while (may_send && !TAILQ_EMPTY(&uplink->unsent))
        send_outbox(uplink, TAILQ_FIRST(&uplink->unsent));
    return forwarding_link_send(uplink->link, &uplink->records) || may_send;
}

static void on_refused(struct link_owner *owner, struct slice reason)
{
    set_error(&CONTAINER_OF(owner, struct uplink, owner)->refusal, ERR_CANNOT_TAKE, reason);
}

static void on_released(struct link_owner *owner)
{
    struct uplink *uplink = CONTAINER_OF(owner, struct uplink, owner);
    uplink->dial_at_us = uplink->leave_at_us != NEVER ? 0 : uplink->link->created_at_us + RETRY_US;
    uplink->link = NULL;
    uplink->leave_at_us = NEVER;
    uplink->records.len = 0;
    replication_of(uplink)->wake_at_us = uplink->engine->state.now_us;
}

void uplink_init(struct uplink *uplink, struct engine *engine)
{
    *uplink =
        (struct uplink){engine, {receive, on_refused, on_released, NULL}, .leave_at_us = NEVER};
    TAILQ_INIT(&uplink->unsent);
    TAILQ_INIT(&uplink->throttled);
}

void uplink_free(struct uplink *uplink)
{
    buffer_free(&uplink->refusal);
    buffer_free(&uplink->slots);
    buffer_free(&uplink->free_slots);
    buffer_free(&uplink->records);
    buffer_free(&uplink->answers);
}
