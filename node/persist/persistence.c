#include "node/persist/persistence.h"

#include "node/store/keyspace/expiry.h"

#include <sys/param.h>

void persistence_stop_recording(struct persistence *persistence)
{
    saver_interrupt(&persistence->snapshots.saver);
    journal_restart(&persistence->journal);
    set_aside_interrupt(&persistence->set_aside);
    rdb_maker_cancel(&persistence->maker);
}

/* The offsets that follow have nothing to do with those that replies wait for. */
static void before_replace(void *context)
{
    struct persistence *persistence = context;
    persistence_stop_recording(persistence);
    sync_clients_fail_unstored(persistence->clients,
                               "UNCONFIRMED The write was lost with this node's role as primary");
    persistence->snapshots.data_is_replaced = true;
}

bool persistence_claim_files(struct persistence *persistence, struct buffer *error)
{
    const struct config *config = persistence->hub->config;
    return saver_aim(&persistence->snapshots.saver, config->save.count > 0, error) &&
           saver_aim(&persistence->journal.rewriter, config->appendonly, error);
}

static bool on_config_set(void *context, struct buffer *error)
{
    struct persistence *persistence = context;
    if (persistence_is_loading(persistence)) {
        buffer_printf(error, "the data is still loading");
        return false;
    }
    if (!persistence_claim_files(persistence, error))
        return false;
    persistence_update_gate(persistence);
    return true;
}

void persistence_init(struct persistence *persistence, struct sync_clients *clients,
                      struct disk *disk)
{
    struct hub *hub = clients->hub;
    *persistence = (struct persistence){
        .clients = clients,
        .hub = hub,
        .gate = {.context = persistence, .admit = persistence_admit},
        .recorder = {.sync = &clients->sync, .log = hub->log, .disk = disk, .now_us = hub->now_us},
    };
    rdb_maker_init(&persistence->maker, &persistence->recorder);
    snapshots_init(&persistence->snapshots, &persistence->maker);
    journal_init(&persistence->journal, &persistence->recorder);
    state_note_init(&persistence->note, &persistence->recorder);
    set_aside_init(&persistence->set_aside, &persistence->maker, &persistence->note);
    spill_init(&persistence->spill, &persistence->recorder);
    hub_add_gate(hub, &persistence->gate);
    clients->sync.hooks.before_replace = before_replace;
    clients->sync.hooks.before_replace_context = persistence;
    config_listen(clients->sync.config, "dir dbfilename save appendonly", on_config_set,
                  persistence);
}

static bool has_left_history(const struct recording *recording)
{
    return recording != NULL && !recording_fits_history(recording);
}

static void hold_or_fail_replies(struct persistence *persistence)
{
    const struct journal *journal = &persistence->journal;
    struct sync_clients *clients = persistence->clients;
    /* As in Redis, a crash does not bring back what an answered FLUSHALL has removed. */
    uint64_t flush_offset = clients->sync.first_flush_offset;
    sync_clients_note_stored(clients, MIN(journal_answerable_offset(journal),
                                          flush_offset != 0 ? flush_offset - 1 : UINT64_MAX));
    if (journal_is_failing(journal))
        sync_clients_fail_unstored(clients, "MISCONF The write was made here, but the append-only "
                                            "log could not be written");
    uint64_t offset;
    replication_note_synced(&clients->sync.replication,
                            journal_synced_offset(journal, &offset) ? offset + 1 : 0);
}

void persistence_tick(struct persistence *persistence)
{
    struct journal *journal = &persistence->journal;
    persistence->recorder.now_us = persistence->hub->now_us;
    persistence->recorder.wake_at_us = NEVER;
    if (persistence_is_loading(persistence))
        return;
    if (has_left_history(journal->current) || has_left_history(journal->rewrite))
        journal_restart(journal);
    recorder_tick(&persistence->recorder);
    journal->wants_sync = persistence->is_finishing || persistence_sync_is_awaited(persistence);
    journal_tick(journal);
    rdb_maker_tick(&persistence->maker);
    enum saver_outcome snapshot = snapshots_tick(&persistence->snapshots);
    set_aside_tick(&persistence->set_aside);
    rdb_maker_tick(&persistence->maker);
    spill_tick(&persistence->spill);
    state_note_tick(&persistence->note);
    recorder_tick(&persistence->recorder);
    persistence_update_gate(persistence);
    hold_or_fail_replies(persistence);
    persistence_review_waiters(persistence, snapshot);
}

/* The other strategies would leave what fell due while the node was down for later, or for good. */
static bool sweep(struct persistence *persistence)
{
    struct store *store = persistence->hub->store;
    if (persistence->sweep_until_ms == 0 || store->expiry_rule != EXPIRY_DELETE)
        return false;
    /* A replica may have told an earlier time since. */
    if (expiry_next_deadline(store) < MIN(persistence->sweep_until_ms, store->now_ms))
        expiry_step(store);
    else
        persistence->sweep_until_ms = 0;
    return persistence->sweep_until_ms != 0;
}

static bool copy(struct recording *recording)
{
    return recording != NULL && recording_copy(recording);
}

static bool put_copy_in_place(struct persistence *persistence)
{
    struct replication *replication = &persistence->clients->sync.replication;
    const struct incoming *incoming = &replication->incoming;
    if (incoming->state == INCOMING_REPLACING)
        spill_load_some(&persistence->spill);
    else if (incoming->state == INCOMING_WHOLE && !incoming->awaits_set_aside &&
             spill_is_written(&persistence->spill) && !persistence->is_finishing)
        incoming_proceed(replication);
    else
        return false;
    return true;
}

bool persistence_step(struct persistence *persistence)
{
    bool has_more = copy(persistence->journal.rewrite);
    has_more |= rdb_maker_step(&persistence->maker);
    has_more |= put_copy_in_place(persistence);
    return sweep(persistence) || has_more;
}

size_t persistence_memory_bytes(const struct persistence *persistence)
{
    return recording_memory_bytes(persistence->journal.current) +
           recording_memory_bytes(persistence->journal.rewrite) +
           rdb_maker_memory_bytes(&persistence->maker);
}
