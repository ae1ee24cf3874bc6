#include "node/engine/replies/replica_waits.h"

/* Each of these replies and returns true if the answer is known, or if it is the last chance. */

static bool answer_for_replicas(const struct client_writes *writes, struct reply *reply, bool last)
{
    size_t count =
        replication_count_acked(&writes->confirmations->sync->replication, writes->written_offset);
    if (count < writes->replicas && !last)
        return false;
    reply_integer(reply, (int64_t)count);
    return true;
}

static bool answer_for_position(const struct client_writes *writes, struct reply *reply, bool last)
{
    const struct replication *replication = &writes->confirmations->sync->replication;
    enum history_verdict verdict = history_judge(&replication->history, writes->position);
    bool reached =
        verdict == HISTORY_HOLDS && writes->position.offset <= replication_offset(replication);
    /* A settled primary has all that has survived. */
    bool has_all = !replication->replica && !replication->recovery.waiting;
    if (reached && replication->whole)
        reply_ok(reply);
    else if (has_all || (verdict == HISTORY_LOST && !replication->recovery.waiting))
        reply_error(reply,
                    "LOST The writes up to this position did not survive a change of primary, "
                    "or belong to another cluster");
    else if (last)
        reply_error(reply, "TIMEOUT This node has not reached the position yet");
    else
        return false;
    return true;
}

static bool answer(const struct client_writes *writes, struct reply *reply, bool last)
{
    return writes->for_replicas ? answer_for_replicas(writes, reply, last)
                                : answer_for_position(writes, reply, last);
}

static void on_cancel(struct wait *wait, struct client *client)
{
    (void)client;
    LIST_REMOVE(CONTAINER_OF(wait, struct client_writes, wait), in_waiting);
}

static void on_timeout(struct wait *wait, struct client *client)
{
    on_cancel(wait, client);
    answer(client->writes, &client->reply, true);
}

static void answer_or_wait(struct client_writes *writes, struct call *call, int64_t timeout_ms)
{
    if (answer(writes, call->reply, !call_may_wait(call)))
        return;
    writes->wait = (struct wait){.on_timeout = on_timeout, .on_cancel = on_cancel};
    LIST_INSERT_HEAD(&writes->confirmations->waiting, writes, in_waiting);
    wait_begin(writes->client, &writes->wait, timeout_ms);
}

void wait_for_replicas(struct confirmations *confirmations, struct call *call, size_t replicas,
                       int64_t timeout_ms)
{
    struct client_writes *writes = client_writes_of(confirmations, call->client);
    writes->for_replicas = true;
    writes->replicas = replicas;
    writes->written_offset = confirmations_awaited_offset(confirmations, call);
    replication_request_acks(&confirmations->sync->replication);
    answer_or_wait(writes, call, timeout_ms);
}

void wait_for_position(struct confirmations *confirmations, struct call *call,
                       struct position position, int64_t timeout_ms)
{
    struct client_writes *writes = client_writes_of(confirmations, call->client);
    writes->for_replicas = false;
    writes->position = position;
    answer_or_wait(writes, call, timeout_ms);
}

void replica_waits_review(struct confirmations *confirmations)
{
    for (struct client_writes *writes = LIST_FIRST(&confirmations->waiting), *next; writes;
         writes = next) {
        next = LIST_NEXT(writes, in_waiting);
        size_t mark = writes->client->reply.bytes.len;
        if (answer(writes, &writes->client->reply, false)) {
            LIST_REMOVE(writes, in_waiting);
            wait_answered(writes->client, mark);
        }
    }
}
