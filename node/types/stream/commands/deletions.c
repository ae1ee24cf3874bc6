/* Commands that delete entries by their ids. */
#include "node/types/stream/commands/arguments.h"
#include "node/types/stream/commands/commands.h"
#include "node/types/stream/commands/references.h"

static void cmd_xdel(struct call *call)
{
    struct key_ref ref;
    if (!call_find_typed(call, call->argv[1], TYPE_STREAM, &ref) ||
        (ref.entry != NULL && !call_stream_ids(call, 2, call->argc)))
        return;
    int64_t count = 0;
    for (size_t i = 2; ref.entry != NULL && i < call->argc; i++)
        count += stream_delete(&ref, stream_id_at(call, i));
    if (count > 0)
        key_announce(&ref, EVENT_XDEL);
    reply_integer(call->reply, count);
}

/* What XDELEX and XACKDEL reply for an id. */
enum outcome {
    ENTRY_ABSENT = -1,
    ENTRY_DELETED = 1,
    ENTRY_PROTECTED = 2,
};

struct deletion {
    enum reference_rule rule;
    size_t first_id;
    size_t ids_end;
};

static bool parse_deletion(struct call *call, size_t at, struct deletion *deletion)
{
    *deletion = (struct deletion){0};
    while (at < call->argc) {
        int64_t count;
        if (at + 1 == call->argc || !slice_is(call->argv[at], "ids")) {
            if (!references_parse(call->argv[at++], &deletion->rule))
                return call_fail(call, ERR_SYNTAX);
            continue;
        }
        if (!call_integer_in(call, at + 1, 1, INT64_MAX,
                             "ERR Number of IDs must be a positive integer", &count))
            return false;
        deletion->first_id = at + 2;
        at = deletion->ids_end = deletion->first_id + (size_t)count;
        if (at > call->argc)
            return call_fail(call, "ERR The `numids` parameter must match the number of arguments");
    }
    return deletion->first_id > 0 || call_fail(call, "ERR IDS option is required");
}

/* With a group, only what is pending there, which is acknowledged first. */
static enum outcome delete_one(struct key_ref *ref, struct stream_group *group,
                               enum reference_rule rule, struct stream_id id)
{
    if (group != NULL && !stream_acknowledge(ref, group, id))
        return ENTRY_ABSENT;
    if (rule == REFERENCES_PROTECT && references_exist(stream_of(ref->entry), id))
        return ENTRY_PROTECTED;
    if (rule == REFERENCES_GO)
        references_drop(ref, id);
    return stream_delete(ref, id) || group != NULL ? ENTRY_DELETED : ENTRY_ABSENT;
}

static void delete_listed(struct call *call, struct group_ref *ref, size_t at, bool exists)
{
    struct deletion deletion;
    if (!parse_deletion(call, at, &deletion) ||
        (exists && !call_stream_ids(call, deletion.first_id, deletion.ids_end)))
        return;
    size_t length = ref->stream->entries.count;
    reply_array(call->reply, deletion.ids_end - deletion.first_id);
    for (size_t i = deletion.first_id; i < deletion.ids_end; i++)
        reply_integer(call->reply, exists ? delete_one(&ref->key, ref->group, deletion.rule,
                                                       stream_id_at(call, i))
                                          : ENTRY_ABSENT);
    if (ref->stream->entries.count < length)
        key_announce(&ref->key, EVENT_XDEL);
}

static void cmd_xdelex(struct call *call)
{
    struct group_ref ref = {.group = NULL};
    if (!call_find_typed(call, call->argv[1], TYPE_STREAM, &ref.key))
        return;
    ref.stream = stream_of(ref.key.entry);
    delete_listed(call, &ref, 2, ref.key.entry != NULL);
}

static void cmd_xackdel(struct call *call)
{
    struct group_ref ref;
    if (call_find_group(call, call->argv[1], call->argv[2], &ref))
        delete_listed(call, &ref, 3, ref.group != NULL);
}

static const struct command rows[] = {
    {"xdel", cmd_xdel, -3, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_DELETE), "key id [id ...]",
     .summary = "Removes entries from a stream."},
    {"xdelex", cmd_xdelex, -5, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_DELETE),
     "key " REFERENCES_SYNTAX " IDS numids id [id ...]",
     .summary = "Removes entries from a stream, with regard to its groups."},
    {"xackdel", cmd_xackdel, -6, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_DELETE | KEY_UPDATES),
     "key group " REFERENCES_SYNTAX " IDS numids id [id ...]",
     .summary = "Acknowledges entries, and removes them from the stream."},
    {0},
};

const struct command_family stream_deletion_commands = {&GROUP_STREAM, rows};
