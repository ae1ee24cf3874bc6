#include "node/admin/operations/persistence.h"

#include "node/admin/common/info_text.h"
#include "node/clients/keys/blocking.h"
#include "node/engine/replies/disk_waits.h"
#include "node/persist/rdb/drafts.h"

static bool want_copy(struct call *call, struct saver *saver, const char *busy_error)
{
    if (!saver->recorder->sync->replication.whole)
        return call_fail(call, ERR_NO_WHOLE_COPY);
    if (saver_is_busy(saver))
        return call_fail(call, busy_error);
    saver->is_wanted = true;
    return true;
}

static bool want_snapshot(struct call *call)
{
    struct persistence *persistence = call->context;
    return want_copy(call, &persistence->snapshots.saver,
                     "ERR Background save already in progress");
}

static void cmd_save(struct call *call)
{
    if (want_snapshot(call))
        wait_for_snapshot(&call->engine->confirmations, call);
}

static void cancel_snapshot(struct call *call)
{
    struct saver *saver = &((struct persistence *)call->context)->snapshots.saver;
    if (!saver_is_busy(saver)) {
        call_fail(call, "ERR Background saving is currently not in progress or scheduled");
        return;
    }
    reply_status(call->reply, saver->is_running ? "Background saving cancelled"
                                                : "Scheduled background saving cancelled");
    saver_interrupt(saver);
    saver->is_wanted = false;
    disk_waits_fail_snapshot(&call->engine->confirmations, "ERR The save was cancelled");
}

static void cmd_bgsave(struct call *call)
{
    if (call->argc == 2 && slice_is(call->argv[1], "cancel"))
        cancel_snapshot(call);
    else if (call->argc > 2 || (call->argc == 2 && !slice_is(call->argv[1], "schedule")))
        reply_error(call->reply, ERR_SYNTAX);
    else if (want_snapshot(call))
        wait_for_snapshot_start(&call->engine->confirmations, call);
}

static void cmd_lastsave(struct call *call)
{
    const struct persistence *persistence = call->context;
    reply_integer(call->reply, persistence->snapshots.saved_at_seconds);
}

static void cmd_bgrewriteaof(struct call *call)
{
    struct persistence *persistence = call->context;
    if (want_copy(call, &persistence->journal.rewriter,
                  "ERR Background append only file rewriting already in progress"))
        reply_status(call->reply, call_may_wait(call)
                                      ? "Background append only file rewriting started"
                                      : "Background append only file rewriting scheduled");
}

static void cmd_waitaof(struct call *call)
{
    struct persistence *persistence = call->context;
    int64_t local;
    int64_t replicas;
    int64_t timeout_ms;
    if (!call_integer_in(call, 1, 0, 1, NULL, &local) ||
        !call_integer_in(call, 2, 0, INT64_MAX, ERR_NOT_POSITIVE, &replicas) ||
        !call_timeout_ms(call, 3, &timeout_ms))
        return;
    if (persistence->sync->replication.replica)
        reply_error(call->reply, "ERR WAITAOF cannot be used with replica instances. Please also "
                                 "note that writes to replicas are just local and are not "
                                 "propagated.");
    else if (local != 0 && !call->engine->config->appendonly)
        reply_error(call->reply, ERR_NO_LOCAL_LOG);
    else
        wait_for_logs(&call->engine->confirmations, call, local != 0, (size_t)replicas, timeout_ms);
}

static const struct command rows[] = {
    {"save", cmd_save, 1, CMD_ADMIN | CMD_NO_SCRIPT | CMD_NO_MULTI, .syntax = "",
     .summary = "Saves a snapshot, and answers when it is on disk."},
    {"bgsave", cmd_bgsave, -1, CMD_ADMIN | CMD_NO_SCRIPT, .syntax = "[SCHEDULE|CANCEL]",
     .summary = "Starts to save a snapshot, or gives that up."},
    {"lastsave", cmd_lastsave, 1, CMD_FAST | CMD_LOADING | CMD_STALE | CMD_DANGEROUS, .syntax = "",
     .summary = "Returns the Unix time of the last snapshot."},
    {"bgrewriteaof", cmd_bgrewriteaof, 1, CMD_ADMIN | CMD_NO_SCRIPT, .syntax = "",
     .summary = "Starts to write the append-only log anew."},
    {"waitaof", cmd_waitaof, 4, CMD_BLOCKING, .syntax = "numlocal numreplicas timeout",
     .summary = "Waits until this connection's writes are synced to so many append-only logs."},
    {0},
};

const struct command_family persistence_commands = {&GROUP_SERVER, rows};

/* INFO */

static void write_loading(const struct persistence *persistence, struct buffer *text)
{
    struct load_progress progress = restore_progress(&persistence->restore);
    int64_t elapsed_us = persistence->state->now_us - persistence->load_started_at_us;
    double share = (double)(progress.done_bytes + 1) / (double)(progress.total_bytes + 1);
    info_integer(text, "loading_start_time",
                 (persistence->state->wall_us - elapsed_us) / US_PER_SECOND);
    info_count(text, "loading_total_bytes", progress.total_bytes);
    info_count(text, "loading_loaded_bytes", progress.done_bytes);
    info_ratio(text, "loading_loaded_perc", 100 * share);
    info_integer(text, "loading_eta_seconds",
                 (int64_t)((double)elapsed_us / US_PER_SECOND * (1 / share - 1)));
}

static int64_t last_seconds(const struct saver *saver)
{
    return saver->last_duration_us < 0 ? -1 : saver->last_duration_us / US_PER_SECOND;
}

static int64_t current_seconds(const struct saver *saver)
{
    int64_t elapsed_us = saver->recorder->now_us - saver->started_at_us;
    return saver->is_running ? elapsed_us / US_PER_SECOND : -1;
}

static void write_status(struct buffer *text, const char *name, bool has_failed)
{
    info_text(text, name, has_failed ? "err" : "ok");
}

static void write_snapshots(const struct snapshots *snapshots, struct buffer *text)
{
    const struct saver *saver = &snapshots->saver;
    info_count(text, "rdb_changes_since_last_save", snapshots_unsaved_changes(snapshots));
    info_count(text, "rdb_bgsave_in_progress", saver_is_busy(saver));
    info_integer(text, "rdb_last_save_time", snapshots->saved_at_seconds);
    write_status(text, "rdb_last_bgsave_status", saver->failures_in_a_row > 0);
    info_integer(text, "rdb_last_bgsave_time_sec", last_seconds(saver));
    info_integer(text, "rdb_current_bgsave_time_sec", current_seconds(saver));
    info_count(text, "rdb_saves", saver->success_count);
}

static void write_progress(const struct rdb_maker *maker, struct buffer *text)
{
    struct key_progress keys = rdb_maker_is_copying(maker) ? drafts_progress(maker->making->drafts)
                                                           : (struct key_progress){0};
    info_ratio(text, "current_fork_perc",
               keys.total > 0 ? 100 * (double)keys.done / (double)keys.total : 0);
    info_count(text, "current_save_keys_processed", keys.done);
    info_count(text, "current_save_keys_total", keys.total);
}

static void write_journal(const struct journal *journal, bool is_on, struct buffer *text)
{
    const struct saver *rewriter = &journal->rewriter;
    const struct recording *current = journal->current;
    info_count(text, "aof_enabled", is_on);
    info_count(text, "aof_rewrite_in_progress",
               saver_is_busy(rewriter) ||
                   (is_on && current == NULL && !journal_is_failing(journal)));
    info_count(text, "aof_rewrite_scheduled", is_on && current == NULL && !saver_is_busy(rewriter));
    info_integer(text, "aof_last_rewrite_time_sec", last_seconds(rewriter));
    info_integer(text, "aof_current_rewrite_time_sec", current_seconds(rewriter));
    write_status(text, "aof_last_bgrewrite_status", rewriter->failures_in_a_row > 0);
    info_count(text, "aof_rewrites", rewriter->success_count);
    info_count(text, "aof_rewrites_consecutive_failures", rewriter->failures_in_a_row);
    write_status(text, "aof_last_write_status", journal_is_failing(journal));
    if (!is_on)
        return;
    info_count(text, "aof_current_size", current != NULL ? current->size : 0);
    info_count(text, "aof_base_size", current != NULL ? journal->base_size : 0);
    info_count(text, "aof_buffer_length", current != NULL ? current->gathered.len : 0);
    info_count(text, "aof_pending_rewrite", rewriter->is_wanted && !rewriter->is_running);
    info_count(text, "aof_pending_bio_fsync", current != NULL && current->syncer.has_job);
    info_count(text, "aof_delayed_fsync", rewriter->recorder->slow_sync_count);
}

static void write_set_aside(const struct state_note *note, struct buffer *text)
{
    info_count(text, "set_aside_files",
               (note->set_aside[0] != NULL) + (note->set_aside[1] != NULL));
    info_text(text, "set_aside_last_file", note->set_aside[0] != NULL ? note->set_aside[0] : "");
}

static void write_info(void *context, struct buffer *text)
{
    const struct persistence *persistence = context;
    info_count(text, "loading", persistence_is_loading(persistence));
    if (persistence_is_loading(persistence))
        write_loading(persistence, text);
    info_count(text, "async_loading",
               persistence->sync->staging != NULL && persistence->state->reads == ACCESS_GRANTED);
    write_progress(persistence->snapshots.maker, text);
    write_snapshots(&persistence->snapshots, text);
    info_count(text, "rdb_last_load_keys_loaded", persistence->loaded_key_count);
    write_journal(&persistence->journal, persistence->config->appendonly, text);
    write_set_aside(&persistence->note, text);
    info_count(text, "set_aside_saves", persistence->set_aside.saved_count);
}

static size_t measure_memory(void *persistence)
{
    return persistence_memory_bytes(persistence);
}

void persistence_add_to_admin(struct engine *engine, struct admin *admin)
{
    struct persistence *persistence = &engine->persistence;
    command_table_add(&engine->commands, &persistence_commands, persistence);
    admin_add_info(admin, "persistence", write_info, persistence);
    admin_add_memory(admin, "mem_aof_buffer", measure_memory, persistence);
}
