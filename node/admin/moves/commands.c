#include "node/admin/moves/commands.h"

#include "node/admin/common/internal.h"
#include "node/engine/moves/moves.h"
#include "proto/field.h"

#define ERR_SLOT "ERR Invalid or out of range slot"

static bool is_in_cluster(struct call *call)
{
    return call->engine->config->cluster_enabled ||
           call_fail(call, "ERR This instance has cluster support disabled");
}

static bool is_on_primary(struct call *call)
{
    return is_in_cluster(call) &&
           (records_name_this_node(call->engine) ||
            call_fail(call, "ERR This node is not its shard's primary. Send LAPSE.SLOTS there"));
}

static bool parse_ranges(struct call *call, size_t from, struct slot_set *slots)
{
    *slots = (struct slot_set){0};
    if ((call->argc - from) % 2 != 0)
        return call_fail_arity(call);
    for (size_t i = from; i < call->argc; i += 2) {
        int64_t first, last;
        if (!call_integer_in(call, i, 0, SLOT_COUNT - 1, ERR_SLOT, &first) ||
            !call_integer_in(call, i + 1, 0, SLOT_COUNT - 1, ERR_SLOT, &last))
            return false;
        if (first > last) {
            reply_errorf(call->reply, "ERR The first slot, %d, is greater than the last, %d",
                         (int)first, (int)last);
            return false;
        }
        slot_set_add_range(slots, (struct slot_range){(unsigned)first, (unsigned)last});
    }
    return true;
}

static void cmd_assign(struct call *call)
{
    struct slot_set slots;
    if (is_on_primary(call) && parse_ranges(call, 2, &slots))
        assignments_add(&call->engine->moves->assignments, call->client, &slots);
}

static bool owns_all(struct call *call, struct slot_set slots)
{
    struct slot_set owned = store_slot_state(call->store)->owned;
    struct slot_range missing;
    slot_set_intersect(&owned, &records_own(call->engine)->slots);
    if (reconcile_knows_data(call->engine))
        slot_set_remove(&slots, &owned);
    if (!slot_set_next_range(&slots, 0, &missing))
        return true;
    reply_errorf(call->reply, "ERR Slot %u is not owned by this shard, '%s'", missing.first,
                 call->engine->config->shard);
    return false;
}

static void cmd_move(struct call *call)
{
    struct export *export = &call->engine->moves->export;
    struct slot_set slots;
    if (!is_on_primary(call) || !parse_ranges(call, 3, &slots))
        return;
    const struct directory_entry *target = directory_find(&call->engine->directory, call->argv[2]);
    if (target == NULL || !directory_entry_has_record(target)) {
        reply_errorf(call->reply, "ERR No shard is named '%.*s'", SLICE_FORMAT(call->argv[2]));
    } else if (strcmp(target->name, call->engine->config->shard) == 0) {
        reply_error(call->reply, "ERR A shard cannot move slots to itself");
    } else if (export_is_under_way(export)) {
        reply_errorf(call->reply, "ERR A move to shard '%s' is under way", export->target->name);
    } else if (owns_all(call, slots)) {
        export_start(export, target, &slots);
        reply_ok(call->reply);
    }
}

static const char *state_of(const struct export *export)
{
    if (export_is_under_way(export))
        return export->phase >= EXPORT_FINISHING ? "committing" : "copying";
    if (export->phase == EXPORT_NONE)
        return "none";
    return export->phase == EXPORT_DONE ? "done" : "failed";
}

static void cmd_status(struct call *call)
{
    const struct export *export = &call->engine->moves->export;
    if (!is_in_cluster(call))
        return;
    reply_map(call->reply, 7);
    field_text(call->reply, "state", state_of(export));
    field_text(call->reply, "target", export->target != NULL ? export->target->name : "");
    field_integer(call->reply, "slots", slot_set_count(&export->slots));
    field_integer(call->reply, "keys_sent", (int64_t) export->keys_sent);
    field_integer(call->reply, "keys_total", (int64_t) export->keys_total);
    field_integer(call->reply, "is_target_saving",
                  export_is_under_way(export) && export->is_target_saving);
    field_text(call->reply, "error", export->phase == EXPORT_FAILED ? export->error.data : "");
}

static void cmd_cancel(struct call *call)
{
    if (!is_in_cluster(call))
        return;
    if (export_cancel(&call->engine->moves->export))
        reply_ok(call->reply);
    else
        reply_error(call->reply,
                    "ERR The move has gone to the coordinator, and cannot be cancelled");
}

#define CHANGES_SLOTS (CMD_ADMIN | CMD_NO_SCRIPT | CMD_NO_MULTI | CMD_STALE)

static const struct command SUBCOMMANDS[] = {
    {"assign", cmd_assign, -4, CHANGES_SLOTS, .syntax = "first last [first last ...]",
     .summary = "Takes slots that no shard owns."},
    {"move", cmd_move, -5, CHANGES_SLOTS, .syntax = "shard first last [first last ...]",
     .summary = "Starts to move some of this shard's slots to another."},
    {"status", cmd_status, 2, CMD_ADMIN | CMD_NO_SCRIPT | CMD_LOADING | CMD_STALE,
     .summary = "Shows the last move that this node has started."},
    {"cancel", cmd_cancel, 2, CHANGES_SLOTS, .summary = "Undoes the move that is under way."},
    HELP_ROW,
    {0},
};

static const struct command ROWS[] = {
    {"lapse.slots", NULL, -2, .summary = "Assigns slots, and moves them between shards.",
     .subcommands = SUBCOMMANDS},
    {0},
};

const struct command_family slots_commands = {&GROUP_SERVER, ROWS};
