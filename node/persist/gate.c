/* Which commands the state of the files lets run. */
#include "node/persist/persistence.h"

#define ERR_LOADING "LOADING Redis is loading the dataset in memory"
#define WRITING_FLAGS (CMD_WRITE | CMD_MAY_REPLICATE)
#define WARNING_PERIOD_US (60 * US_PER_SECOND)

enum verdict persistence_admit(void *context, struct call *call, unsigned flags)
{
    const struct persistence *persistence = context;
    if (persistence_is_loading(persistence) && (flags & CMD_LOADING) == 0)
        reply_error(call->reply, ERR_LOADING);
    /* Refusing PING, as Redis does, lets Sentinel replace a primary that cannot take writes. */
    else if (persistence->refusal.len > 0 &&
             ((flags & CMD_WRITE) != 0 || strcmp(call->command->full_name, "ping") == 0))
        reply_error(call->reply, persistence->refusal.data);
    else
        return persistence->holds_writers && (flags & WRITING_FLAGS) != 0 ? VERDICT_PARK
                                                                          : VERDICT_RUN;
    return VERDICT_REFUSE;
}

static void pace_writers(struct persistence *persistence)
{
    struct hub *hub = persistence->hub;
    bool has_held = persistence->holds_writers;
    persistence->holds_writers = !persistence->clients->sync.replication.replica &&
                                 (recording_holds_writers(persistence->journal.current) ||
                                  recording_holds_writers(persistence->journal.rewrite));
    if (has_held && !persistence->holds_writers)
        hub_unpark(hub);
    if (!persistence->holds_writers || hub->now_us < persistence->next_warning_us)
        return;
    persistence->next_warning_us = hub->now_us + WARNING_PERIOD_US;
    log_warning(hub->log, "Writes wait for the disk, since they come faster than it takes them");
}

static void word_refusal(struct persistence *persistence)
{
    struct buffer *refusal = &persistence->refusal;
    refusal->len = 0;
    if (journal_is_failing(&persistence->journal))
        buffer_printf(refusal, "MISCONF Errors writing to the AOF file: %s",
                      persistence->journal.cause.data);
    else if (snapshots_stop_writes(&persistence->snapshots))
        buffer_printf(refusal,
                      "MISCONF Writes are refused until a snapshot can be saved "
                      "(stop-writes-on-bgsave-error). %s",
                      persistence->snapshots.saver.cause.data);
}

void persistence_update_gate(struct persistence *persistence)
{
    word_refusal(persistence);
    pace_writers(persistence);
    if (persistence_is_loading(persistence) || persistence->refusal.len > 0)
        persistence->gate.concerns = CMD_ANY;
    else
        persistence->gate.concerns = persistence->holds_writers ? WRITING_FLAGS : 0;
}
