#include "tools/lab/judge/live/monitor.h"

#include "proto/memory.h"
#include "tools/common/duration.h"
#include "tools/common/text.h"
#include "tools/lab/judge/live/session.h"

#include <sys/param.h>

enum {
    START_TIMEOUT_MS = 30000,
    FINISH_TIMEOUT_MS = 3000
};

struct monitor {
    struct sessions sessions;
    struct front_observer observer;
    ev_prepare turn;
    bool knows_commands;
    bool is_quiet;
};

static void on_turn(struct ev_loop *loop, ev_prepare *turn, int events)
{
    (void)loop, (void)events;
    struct sessions *sessions = turn->data;
    int64_t now_us = monotonic_us();
    causes_review(&sessions->causes, sessions->witnesses.lab, now_us);
    inquiries_review(&sessions->inquiries);
    witnesses_review(&sessions->witnesses, now_us);
}

static void on_loss(void *context, const struct acknowledged_write *write, struct position kept)
{
    struct sessions *sessions = context;
    if (write->change != CHANGE_PROVED) {
        sessions->counts.unjudged_writes++;
        return;
    }
    struct buffer fault = {0};
    causes_describe(&sessions->causes, write->primary, write->answered_us, &fault);
    struct finding finding = {.verdict = VERDICT_LOST_WRITE,
                              .command = write->command,
                              .database = write->database,
                              .key = {write->key, MIN(write->key_len, sizeof write->key)},
                              .client = write->client,
                              .node = write->node,
                              .age_us = monotonic_us() - write->answered_us,
                              .fault = text_of(&fault),
                              .all_was_lost = kept.offset == NOTHING_KEPT};
    sessions->counts.verdicts[VERDICT_LOST_WRITE]++;
    struct findings_listener listener = sessions->inquiries.listener;
    listener.on_finding(listener.context, &finding);
    buffer_free(&fault);
}

static void on_commands(redisAsyncContext *connection, void *answer, void *context)
{
    (void)connection;
    struct monitor *monitor = context;
    const redisReply *reply = answer;
    monitor->knows_commands = reply != NULL && reply->type == REDIS_REPLY_ARRAY;
    if (monitor->knows_commands)
        catalog_learn(monitor->sessions.catalog, reply);
    witness_answered(&monitor->sessions.witnesses.nodes[0]);
}

static void await_answers(struct monitor *monitor, int64_t timeout_ms)
{
    struct sessions *sessions = &monitor->sessions;
    struct lab *lab = sessions->witnesses.lab;
    for (int64_t end_ms = monotonic_ms() + timeout_ms; monotonic_ms() < end_ms; lab_turn(lab)) {
        on_turn(lab->loop, &monitor->turn, 0);
        if (!witnesses_are_busy(&sessions->witnesses))
            return;
    }
}

struct monitor *monitor_open(struct lab *lab, struct findings_listener listener,
                             struct failure *failure)
{
    struct monitor *monitor = memory_zeroed(1, sizeof *monitor);
    struct sessions *sessions = &monitor->sessions;
    sessions->catalog = catalog_new();
    sessions->witnesses.lab = lab;
    sessions->witnesses.judge = judge_new();
    sessions->witnesses.ledger = ledger_new(on_loss, sessions);
    sessions->inquiries = (struct inquiries){&sessions->witnesses, &sessions->causes,
                                             &sessions->counts, .listener = listener};
    sessions->writes.inquiries = &sessions->inquiries;
    ev_prepare_init(&monitor->turn, on_turn);
    monitor->turn.data = sessions;
    ev_prepare_start(lab->loop, &monitor->turn);
    on_turn(lab->loop, &monitor->turn, 0);
    witness_ask(&sessions->witnesses.nodes[0], 0, SLICE("*1\r\n$7\r\nCOMMAND\r\n"), on_commands,
                monitor);
    await_answers(monitor, START_TIMEOUT_MS);
    if (!monitor->knows_commands) {
        monitor_close(monitor);
        failure_set(failure, "%s does not answer COMMAND, which the judge needs", lab->nodes->name);
        return NULL;
    }
    monitor->observer = sessions_observer(sessions);
    front_observe(&lab->front, &monitor->observer);
    return monitor;
}

void monitor_finish(struct monitor *monitor)
{
    await_answers(monitor, FINISH_TIMEOUT_MS);
    witnesses_finish(&monitor->sessions.witnesses);
}

struct monitor_counts monitor_close(struct monitor *monitor)
{
    struct sessions *sessions = &monitor->sessions;
    struct lab *lab = sessions->witnesses.lab;
    front_observe(&lab->front, NULL);
    ev_prepare_stop(lab->loop, &monitor->turn);
    inquiries_review(&sessions->inquiries);
    witnesses_close(&sessions->witnesses);
    ledger_free(sessions->witnesses.ledger);
    judge_free(sessions->witnesses.judge);
    scripts_free(&sessions->scripts);
    catalog_free(sessions->catalog);
    struct monitor_counts counts = sessions->counts;
    free(monitor);
    return counts;
}

const struct monitor_counts *monitor_counts(const struct monitor *monitor)
{
    return &monitor->sessions.counts;
}

int64_t monitor_sent_count(struct monitor *monitor, const struct node *node)
{
    return witness_of(&monitor->sessions.witnesses, node)->channel.sent_count;
}

void monitor_set_quiet(struct monitor *monitor, bool is_quiet)
{
    struct sessions *sessions = &monitor->sessions;
    if (is_quiet != monitor->is_quiet)
        sessions->healthy_reads = sessions->troubled_reads = sessions->writes.lifetimes =
            (struct budget){.full_at_us = is_quiet ? NEVER : 0};
    monitor->is_quiet = is_quiet;
}

void monitor_refresh(struct monitor *monitor)
{
    struct witnesses *witnesses = &monitor->sessions.witnesses;
    for (size_t shard = 0; shard < witnesses->lab->shard_count; shard++)
        witness_of(witnesses, witnesses->lab->primaries[shard])->position_is_due = true;
}

struct inquiry *monitor_inquire(struct monitor *monitor, struct node *node,
                                const struct slice *arguments, size_t count, inquiry_done_fn *done,
                                void *context)
{
    struct sessions *sessions = &monitor->sessions;
    struct meaning meaning = meaning_of(sessions->catalog, &sessions->scripts, arguments, count);
    if ((meaning.flags & (COMMAND_READS | COMMAND_VARIES)) != COMMAND_READS)
        return NULL;
    struct inquiry *inquiry =
        inquiry_new(&sessions->inquiries, node, 0, &meaning, arguments, count);
    if (inquiry != NULL) {
        inquiry_report_to(inquiry, done, context);
        inquiry_start(inquiry, monotonic_us());
    }
    return inquiry;
}
