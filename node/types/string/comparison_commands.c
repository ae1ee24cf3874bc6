/* Deleting a string only if it is as expected, and its digest. */
#include "node/types/string/commands.h"
#include "node/types/string/comparison.h"

enum {
    DIGEST_BYTES_PER_STEP = 256
};

static void delete_if(struct call *call, struct key_ref *ref, bool holds)
{
    if (holds)
        key_delete(ref, EVENT_DEL);
    reply_integer(call->reply, holds);
}

static void cmd_delex(struct call *call)
{
    if (call->argc != 2 && call->argc != 4) {
        call_fail_arity(call);
        return;
    }
    struct key_ref ref = call_find(call, call->argv[1]);
    bool holds = ref.entry != NULL;
    if (!holds || call->argc == 2) {
        delete_if(call, &ref, holds);
        return;
    }
    enum comparison comparison = comparison_named(call->argv[2]);
    if (ref.entry->type != TYPE_STRING)
        call_fail(call, "ERR Key should be of string type if conditions are specified");
    else if (comparison == COMPARE_NOTHING)
        call_fail(call, "ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE");
    else if (comparison_make(call, comparison, ref.entry, call->argv[3], &holds))
        delete_if(call, &ref, holds);
}

static void cmd_delifeq(struct call *call)
{
    struct key_ref ref = call_find(call, call->argv[1]);
    bool holds;
    if (comparison_make(call, COMPARE_EQUAL, ref.entry, call->argv[2], &holds))
        delete_if(call, &ref, holds);
}

static void cmd_digest(struct call *call)
{
    struct key_ref ref;
    char room[DIGEST_LEN];
    if (!call_find_typed(call, call->argv[1], TYPE_STRING, &ref))
        return;
    if (ref.entry == NULL) {
        reply_null(call->reply);
        return;
    }
    call_expect(call, entry_value(ref.entry).len / DIGEST_BYTES_PER_STEP);
    reply_bulk(call->reply, comparison_digest(room, entry_value(ref.entry)));
}

static enum key_access delex_access(const struct slice *argv, size_t argc)
{
    (void)argv;
    return argc > 2 ? KEY_DELETE : KEY_REMOVE;
}

static const struct command rows[] = {
    {"delex", cmd_delex, -2, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_DELETE),
     "key [" COMPARISON_SYNTAX "]", .summary = "Deletes a key, or a string that meets a condition.",
     .access_for = delex_access},
    {"delifeq", cmd_delifeq, 3, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_REMOVE), "key value",
     .summary = "Deletes a string that equals a value."},
    {"digest", cmd_digest, 2, CMD_READ | CMD_FAST, ONE_KEY(KEY_READ), "key",
     .summary = "Returns a hash of a string."},
    {0},
};

const struct command_family comparison_commands = {&GROUP_STRING, rows};
