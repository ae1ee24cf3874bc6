/* DEBUG. */
#include "node/admin/common/internal.h"
#include "node/store/keyspace/usage.h"
#include "node/types/rdb/dump.h"

#include <inttypes.h>
#include <threads.h>

enum {
    SLEEP_SECONDS_MAX = 24 * 60 * 60,
    PAYLOAD_FRAME_BYTES = 1 + 2 + 8, /* the type, the version and the checksum */
};

static void debug_object(struct call *call)
{
    const struct store *store = call->store;
    const struct entry *entry = key_find_stored(call->store, call->database, call->argv[2]).entry;
    if (entry == NULL) {
        call_fail(call, "ERR no such key");
        return;
    }
    struct buffer payload = {0};
    rdb_dump_payload(&payload, store, entry, INT64_MIN);
    int64_t idle_seconds = usage_idle_seconds(store, entry);
    /* Tools expect an address, but the real one would help an attacker. */
    buffer_printf(&call->reply->bytes,
                  "+Value at:0x0 refcount:1 encoding:%s serializedlength:%zu lru:%" PRId64
                  " lru_seconds_idle:%" PRId64 "\r\n",
                  value_ops_of(entry->type)->encoding(entry), payload.len - PAYLOAD_FRAME_BYTES,
                  lru_clock_of(call->engine->state.wall_us / 1000000 - idle_seconds), idle_seconds);
    buffer_free(&payload);
}

static void debug_sleep(struct call *call)
{
    double seconds;
    if (!call_double(call, 2, &seconds))
        return;
    if (seconds < 0 || seconds > SLEEP_SECONDS_MAX) {
        call_fail(call, "ERR value is out of range");
        return;
    }
    int64_t nanoseconds = (int64_t)(seconds * 1e9);
    struct timespec duration = {nanoseconds / 1000000000, nanoseconds % 1000000000};
    (void)thrd_sleep(&duration, NULL);
    reply_ok(call->reply);
}

static void debug_set_active_expire(struct call *call)
{
    struct config *config = ((struct admin *)call->context)->config;
    struct slice words[] = {SLICE("expire-strategy"),
                            slice_is(call->argv[2], "0") ? SLICE("lazy") : SLICE("timer")};
    struct buffer error = {0};
    reply_outcome(call->reply, config_set(config, words, COUNT_OF(words), false, &error), &error);
}

static void cmd_debug(struct call *call)
{
    static const char *const help[] = {
        "DEBUG <subcommand> [<arg> [value] [opt] ...]. Subcommands are:",
        "OBJECT key",
        "    Tells how the key is stored, how long it is in a snapshot, and how long it has idled.",
        "SLEEP seconds",
        "    Stops the whole node for so long. Fractions are allowed.",
        "SET-ACTIVE-EXPIRE <0|1>",
        "    Sets expire-strategy to lazy, or to timer.",
        "LOG message",
        "    Writes the message to the log.",
        NULL,
    };
    struct slice name = call->argv[1];
    if (!guard_admits(call->engine->config->enable_debug_command, call->client)) {
        call_fail(call, "ERR DEBUG command not allowed. Start the server with enable-debug-command "
                        "set to yes, or to local for connections from its own machine.");
    } else if (call->argc == 2 && slice_is(name, "help")) {
        reply_lines(call->reply, help);
    } else if (call->argc == 3 && slice_is(name, "object")) {
        debug_object(call);
    } else if (call->argc == 3 && slice_is(name, "sleep")) {
        debug_sleep(call);
    } else if (call->argc == 3 && slice_is(name, "set-active-expire")) {
        debug_set_active_expire(call);
    } else if (call->argc == 3 && slice_is(name, "log")) {
        log_warning(call->engine->log, "DEBUG LOG: %.*s", SLICE_FORMAT(call->argv[2]));
        reply_ok(call->reply);
    } else {
        call_fail_subcommand(call);
    }
}

static const struct command ROWS[] = {
    {"debug", cmd_debug, -2, CMD_OPERATOR, .syntax = "subcommand [arg]",
     .summary = "Helps with tests, if enable-debug-command allows it."},
    {0},
};

const struct command_family debug_commands = {&GROUP_SERVER, ROWS};
