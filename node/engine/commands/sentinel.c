#include "node/engine/commands/sentinel.h"

#include "node/engine/state/role.h"

static bool is_promotion(const struct served_command *command, const struct slice *argv,
                         size_t argc)
{
    return argc == 3 && slice_is(argv[1], "no") && slice_is(argv[2], "one") &&
           (command_is(command, "slaveof") || command_is(command, "replicaof"));
}

/* Whether this is the promotion itself, or the EXEC of a transaction that has one. */
static bool runs_promotion(const struct call *call)
{
    struct transaction *transaction = &call->client->transaction;
    if (!transaction->open)
        return is_promotion(call->command, call->argv, call->argc);
    size_t count = queue_count(&transaction->queue);
    if (!command_is(call->command, "exec") || transaction->refused || count == 0)
        return false;
    const struct slice *argv = queue_arguments(&transaction->queue);
    const struct queued_command *queued =
        BUFFER_ITEMS(&transaction->queue.commands, struct queued_command);
    for (size_t i = 0; i < count; argv += queued[i++].argc) {
        if (is_promotion(queued[i].command, argv, queued[i].argc))
            return true;
    }
    return false;
}

enum verdict sentinel_check_promotion(struct call *call, unsigned flags)
{
    (void)flags;
    struct engine *engine = call->engine;
    struct replication *replication = &engine->sync.replication;
    if (!engine->state.is_replica || call->origin != ORIGIN_CLIENT ||
        !client_is_sentinel(call->client) || !runs_promotion(call))
        return VERDICT_RUN;
    /* Sentinel may have chosen from a report that is older than this node's full sync. */
    if (!replication_is_promotable(replication)) {
        log_warning(engine->log, "Sentinel's promotion was refused: no whole data set is here");
        reply_error(call->reply, "ERR This replica has no whole data set to take over with");
        return VERDICT_REFUSE;
    }
    if (!handover_wait_for_primary(replication))
        return VERDICT_RUN;
    engine->role_change.sentinel_is_parked = true;
    return VERDICT_PARK;
}

void sentinel_review(struct engine *engine)
{
    if (engine->role_change.sentinel_is_parked &&
        engine->state.now_us >= engine->sync.replication.handover.waiting_till_us) {
        engine->role_change.sentinel_is_parked = false;
        clients_unpark(&engine->clients);
    }
}
