#include "tools/lab/judge/live/session.h"

#include "proto/memory.h"
#include "proto/number.h"
#include "tools/lab/front/resp.h"
#include "tools/lab/judge/live/writes.h"

#include <stdio.h>

enum {
    HEALTHY_READS_PER_SECOND = 500,
    TROUBLED_READS_PER_SECOND = 5000,
    UNWAITED_MAX = 2048
};

enum step_kind {
    STEP_OTHER,
    STEP_READ_ON_PRIMARY,
    STEP_READ, /* without an inquiry, it cannot be judged */
    STEP_WRITE,
    STEP_QUEUED_WRITE,
    STEP_EXEC,
    STEP_SELECT,
    STEP_AWAIT,
    STEP_WAIT,
};

struct step {
    enum step_kind kind;
    union {
        struct inquiry *inquiry;
        struct open_write *write;
        struct buffer *queue; /* of struct step */
        int64_t replicas;
    };
    uintptr_t turn;
};

struct session {
    struct sessions *all;
    struct node *node;
    int64_t database;
    struct buffer *queue; /* inside MULTI */
    bool is_known_behind; /* LAPSE.AWAIT has failed in this pipeline */
    int waits_open;
    struct buffer unwaited; /* of int64_t: the ledger's indexes of the writes since the last WAIT */
    char address[16];
    /* Of struct step: the requests that are not answered yet, from `answered_count` on. */
    struct buffer steps;
    size_t answered_count;
    uintptr_t next_turn;
};

static const char *name_of(const struct front_client *client)
{
    const struct session *session = client->note;
    return client->name[0] != '\0' ? client->name : session->address;
}

static void withhold_writes(struct session *session, bool are_withheld)
{
    for (size_t i = 0; i < BUFFER_COUNT(&session->unwaited, int64_t); i++)
        ledger_withhold(session->all->witnesses.ledger,
                        BUFFER_ITEMS(&session->unwaited, int64_t)[i], are_withheld);
}

static struct step plan_read(struct session *session, const struct meaning *meaning,
                             const struct front_request *request)
{
    struct sessions *all = session->all;
    if (session->node == node_primary(session->node))
        return (struct step){.kind = STEP_READ_ON_PRIMARY};
    bool is_healthy = causes_began_us(&all->causes, session->node, request->sent_us) == NEVER;
    struct budget *budget = is_healthy ? &all->healthy_reads : &all->troubled_reads;
    if ((meaning->flags & COMMAND_VARIES) != 0 || session->database == UNKNOWN_DATABASE ||
        !budget_allows(budget, request->sent_us))
        return (struct step){.kind = STEP_READ};
    budget_spend(budget, request->sent_us,
                 is_healthy ? HEALTHY_READS_PER_SECOND : TROUBLED_READS_PER_SECOND);
    return (struct step){STEP_READ,
                         .inquiry = inquiry_new(&all->inquiries, session->node, session->database,
                                                meaning, request->arguments, request->count)};
}

static struct step plan(struct session *session, const struct meaning *meaning,
                        const struct front_request *request)
{
    if ((meaning->flags & COMMAND_WRITES) != 0)
        return (struct step){STEP_WRITE,
                             .write = write_new(&session->all->writes, session->node,
                                                session->database, meaning, request->arguments)};
    if ((meaning->flags & COMMAND_READS) != 0)
        return plan_read(session, meaning, request);
    int64_t replicas;
    if (meaning->command->form == FORM_WAIT && request->count == 3 &&
        number_parse_integer(request->arguments[1], &replicas)) {
        if (session->waits_open++ == 0)
            withhold_writes(session, true);
        return (struct step){STEP_WAIT, .replicas = replicas};
    }
    if (meaning->command->form != FORM_SELECT || request->count != 2)
        return (struct step){.kind =
                                 meaning->command->form == FORM_AWAIT ? STEP_AWAIT : STEP_OTHER};
    if (!number_parse_integer(request->arguments[1], &session->database) || session->database < 0)
        session->database = UNKNOWN_DATABASE;
    return (struct step){.kind = STEP_SELECT};
}

static void start(struct step step, int64_t sent_us)
{
    if (step.kind == STEP_WRITE)
        write_start(step.write, sent_us);
    else if (step.kind == STEP_READ && step.inquiry != NULL)
        inquiry_start(step.inquiry, sent_us);
    else if (step.kind == STEP_EXEC)
        for (size_t i = 0; i < BUFFER_COUNT(step.queue, struct step); i++)
            start(BUFFER_ITEMS(step.queue, struct step)[i], sent_us);
}

static void finish_read(struct session *session, struct step step, const char *client,
                        const struct front_reply *reply)
{
    struct monitor_counts *counts = &session->all->counts;
    struct slice rest = reply->bytes;
    bool is_used = reply->fate == REPLY_DELIVERED && rest.len > 0 && rest.data[0] != '-' &&
                   !session->is_known_behind;
    counts->reads++;
    if (step.kind == STEP_READ_ON_PRIMARY || step.inquiry == NULL)
        counts->verdicts[is_used && step.kind != STEP_READ ? VERDICT_RIGHT : VERDICT_UNKNOWN]++;
    else if (is_used)
        inquiry_answer(step.inquiry, answer_take(&rest), reply->bytes, client, reply->at_us);
    else
        inquiry_abandon(step.inquiry);
}

static void finish_write(struct session *session, struct step step, const char *client,
                         const struct front_reply *reply)
{
    struct ledger *ledger = session->all->witnesses.ledger;
    int64_t index = ledger_count(ledger);
    write_end(step.write, client, reply);
    if (ledger_count(ledger) == index)
        return;
    if (BUFFER_COUNT(&session->unwaited, int64_t) == UNWAITED_MAX)
        buffer_drop_front(&session->unwaited, session->unwaited.len / 2);
    *BUFFER_PUSH(&session->unwaited, int64_t) = index;
    if (session->waits_open > 0)
        ledger_withhold(ledger, index, true);
}

static void finish_wait(struct session *session, struct step step, const struct front_reply *reply)
{
    struct slice rest = reply->bytes;
    struct resp_item item = {0};
    int64_t count;
    resp_take(&rest, &item);
    if (item.type == ':' && number_parse_integer(item.text, &count) && count >= step.replicas)
        withhold_writes(session, false);
    session->unwaited.len = 0;
    session->waits_open--;
}

static void finish(struct session *session, struct step step, const char *client,
                   const struct front_reply *reply);

/* Without a result for each step, all share the fate of the whole. */
static void finish_transaction(struct session *session, struct buffer *queue, const char *client,
                               const struct front_reply *reply)
{
    size_t count = BUFFER_COUNT(queue, struct step);
    struct slice rest = reply->bytes;
    struct resp_item head = {0};
    resp_take(&rest, &head);
    bool has_results = head.type == '*' && (size_t)head.children == count;
    struct front_reply part = *reply;
    if (head.type == '_')
        part.bytes = SLICE("-EXECABORT\r\n");
    else if (head.type == '*' && !has_results)
        part = (struct front_reply){REPLY_UNKNOWN, SLICE(""), reply->at_us};
    for (size_t i = 0; i < count; i++) {
        if (has_results) {
            struct resp_progress progress = {0};
            resp_scan(&progress, rest);
            part.bytes = (struct slice){rest.data, progress.checked_len};
            rest = slice_after(rest, progress.checked_len);
        }
        finish(session, BUFFER_ITEMS(queue, struct step)[i], client, &part);
    }
    buffer_free(queue);
    free(queue);
}

static void finish(struct session *session, struct step step, const char *client,
                   const struct front_reply *reply)
{
    bool is_error = reply->bytes.len > 0 && reply->bytes.data[0] == '-';
    switch (step.kind) {
    case STEP_READ_ON_PRIMARY:
    case STEP_READ:
        finish_read(session, step, client, reply);
        break;
    case STEP_WRITE:
        finish_write(session, step, client, reply);
        break;
    case STEP_WAIT:
        finish_wait(session, step, reply);
        break;
    case STEP_QUEUED_WRITE:
        /* MULTI was refused, so it ran. */
        if (!is_error && reply->bytes.len > 0 && !slice_equal(reply->bytes, SLICE("+QUEUED\r\n")))
            writes_doubt_all(&session->all->writes, reply->at_us);
        break;
    case STEP_EXEC:
        finish_transaction(session, step.queue, client, reply);
        break;
    case STEP_SELECT:
        if (is_error)
            session->database = UNKNOWN_DATABASE;
        if (is_error && session->answered_count < BUFFER_COUNT(&session->steps, struct step))
            writes_doubt_all(&session->all->writes, reply->at_us);
        break;
    case STEP_AWAIT:
        session->is_known_behind = is_error;
        break;
    default:
        break;
    }
}

static void discard_queue(struct session *session, int64_t now_us)
{
    if (session->queue == NULL)
        return;
    finish_transaction(session, session->queue, "",
                       &(struct front_reply){REPLY_DELIVERED, SLICE("-EXECABORT\r\n"), now_us});
    session->queue = NULL;
}

static struct step take_request(struct session *session, const struct front_request *request)
{
    struct sessions *all = session->all;
    struct meaning meaning =
        meaning_of(all->catalog, &all->scripts, request->arguments, request->count);
    enum command_form form = meaning.command->form;
    struct step step = {.kind = STEP_OTHER};
    if (form == FORM_MULTI && session->queue == NULL) {
        session->queue = memory_zeroed(1, sizeof *session->queue);
    } else if (form == FORM_EXEC && session->queue != NULL) {
        step = (struct step){STEP_EXEC, .queue = session->queue};
        session->queue = NULL;
    } else if (form == FORM_DISCARD || form == FORM_RESET) {
        discard_queue(session, request->sent_us);
        session->database = form == FORM_RESET ? 0 : session->database;
    } else {
        step = plan(session, &meaning, request);
    }
    if (session->queue == NULL || form == FORM_MULTI)
        return step;
    *BUFFER_PUSH(session->queue, struct step) = step;
    return (struct step){.kind = step.kind == STEP_WRITE ? STEP_QUEUED_WRITE : STEP_OTHER};
}

static void on_request(void *context, struct front_client *client, struct front_request *request)
{
    (void)context;
    struct session *session = client->note;
    if (request->is_rejected)
        return;
    struct step step = take_request(session, request);
    start(step, request->sent_us);
    step.turn = session->next_turn++;
    request->note = (void *)step.turn; /* NOLINT(performance-no-int-to-ptr) */
    *BUFFER_PUSH(&session->steps, struct step) = step;
}

static void on_reply(void *context, struct front_client *client,
                     const struct front_request *request, const struct front_reply *reply)
{
    (void)context;
    struct session *session = client->note;
    if (request->is_rejected)
        return;
    const struct step *steps = BUFFER_ITEMS(&session->steps, struct step);
    struct step step = steps[session->answered_count];
    if (step.turn == (uintptr_t)request->note) {
        session->answered_count++;
    } else {
        /* One that gets no reply is settled at once, out of turn. */
        session->steps.len -= sizeof step;
        step = steps[BUFFER_COUNT(&session->steps, struct step)];
    }
    finish(session, step, name_of(client), reply);
    if (session->answered_count == BUFFER_COUNT(&session->steps, struct step))
        session->is_known_behind = false;
    if (2 * session->answered_count >= BUFFER_COUNT(&session->steps, struct step)) {
        buffer_drop_front(&session->steps, session->answered_count * sizeof(struct step));
        session->answered_count = 0;
    }
}

static void on_open(void *context, struct front_client *client)
{
    struct session *session = memory_zeroed(1, sizeof *session);
    struct failure failure;
    session->all = context;
    session->node = lab_find_node(session->all->witnesses.lab, client->node, &failure);
    snprintf(session->address, sizeof session->address, "port %d", client->port);
    client->note = session;
}

static void on_close(void *context, struct front_client *client, int64_t at_us)
{
    (void)context;
    struct session *session = client->note;
    discard_queue(session, at_us);
    buffer_free(&session->steps);
    buffer_free(&session->unwaited);
    free(session);
}

struct front_observer sessions_observer(struct sessions *sessions)
{
    return (struct front_observer){sessions, on_open, on_request, on_reply, .on_close = on_close};
}
