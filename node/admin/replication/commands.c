#include "node/admin/replication/replication.h"

#include "node/clients/keys/blocking.h"
#include "node/engine/forwarding/forwarding.h"
#include "node/engine/moves/moves.h"
#include "node/engine/replies/replica_waits.h"

static struct replication *replication_of(const struct call *call)
{
    return &call->engine->sync.replication;
}

static bool parse_address(struct call *call, size_t position, const char *port_error,
                          struct address *address)
{
    struct slice host = call->argv[position];
    int64_t port;
    if (!call_integer_in(call, position + 1, 0, UINT16_MAX, port_error, &port))
        return false;
    if (host.len == 0 || !frame_host_is_valid(host)) {
        reply_error(call->reply, "ERR Invalid host: give a name or an address");
        return false;
    }
    address_set(address, host, (int)port);
    return true;
}

/* The plain cases. Under another name, a node finds out when it reaches itself. */
static bool is_own_address(const struct call *call, const struct address *address)
{
    const struct config *config = call->engine->config;
    struct buffer text = {0};
    buffer_printf(&text, "%s:%d",
                  strcasecmp(address->host, "localhost") == 0 ? "127.0.0.1" : address->host,
                  address->port);
    bool own = strcmp(text.data, call->client->local_address) == 0 ||
               (address->port == config->replica_announce_port &&
                strcasecmp(address->host, config->replica_announce_ip) == 0);
    buffer_free(&text);
    return own;
}

static bool is_no_one(const struct slice *argv)
{
    return slice_is(argv[1], "no") && slice_is(argv[2], "one");
}

static unsigned replicaof_flags(void *context, const struct slice *argv, size_t argc,
                                unsigned flags)
{
    (void)context;
    return argc == 3 && !is_no_one(argv) ? flags | CMD_DEMOTES : flags;
}

static void cmd_replicaof(struct call *call)
{
    struct replication *replication = replication_of(call);
    struct address primary;
    if (config_is_coordinated(call->engine->config)) {
        reply_error(call->reply, "ERR REPLICAOF is not allowed under a coordinator, which decides "
                                 "who leads. Use FAILOVER, or lapse-ctl promote");
        /* Sentinel's word overrides a failover that is under way. */
    } else if (replication->handover.state != HANDOVER_NONE &&
               !replication->handover.for_sentinel) {
        reply_error(call->reply, "ERR REPLICAOF not allowed while failing over.");
    } else if (replication_is_replacing(replication)) {
        reply_error(call->reply, "LOADING This node is putting a full copy in place of its data");
    } else if (is_no_one(call->argv) && replication->replica && replication->is_partial) {
        reply_error(call->reply, "ERR This replica has only a part of a data set. Let it sync, or "
                                 "restart it to go back to its files");
    } else if (is_no_one(call->argv)) {
        replication_promote(replication);
        reply_ok(call->reply);
    } else if (!parse_address(call, 1, "ERR Invalid master port", &primary)) {
        return;
    } else if (is_own_address(call, &primary)) {
        reply_error(call->reply, "ERR A node cannot be a replica of itself");
    } else if (replication->replica && address_equal(&replication->upstream.address, &primary)) {
        reply_status(call->reply, "OK Already connected to specified master");
    } else {
        replication_follow(replication, &primary);
        reply_ok(call->reply);
    }
}

static void cmd_role(struct call *call)
{
    replication_reply_role(call->engine, call->reply);
}

static void cmd_wait(struct call *call)
{
    int64_t replicas;
    int64_t timeout_ms;
    if (replication_of(call)->replica)
        reply_error(call->reply, "ERR WAIT cannot be used with replica instances. Please also note "
                                 "that since Redis 4.0 if a replica is configured to be writable "
                                 "(which is not the default) writes to replicas are just local and "
                                 "are not propagated.");
    else if (call_integer(call, 1, &replicas) && call_timeout_ms(call, 2, &timeout_ms))
        wait_for_replicas(&call->engine->confirmations, call, replicas > 0 ? (size_t)replicas : 0,
                          timeout_ms);
}

struct failover_options {
    struct address target;
    bool has_target;
    int64_t timeout_ms;
    bool force;
};

static bool parse_failover(struct call *call, struct failover_options *options)
{
    for (size_t i = 1; i < call->argc; i++) {
        size_t left = call->argc - i - 1;
        if (slice_is(call->argv[i], "timeout") && left >= 1 && options->timeout_ms == 0) {
            if (!call_integer(call, ++i, &options->timeout_ms))
                return false;
            if (options->timeout_ms <= 0)
                return call_fail(call, "ERR FAILOVER timeout must be greater than 0");
        } else if (slice_is(call->argv[i], "to") && left >= 2 && !options->has_target) {
            if (!parse_address(call, i + 1, ERR_NOT_INTEGER, &options->target))
                return false;
            options->has_target = true;
            i += 2;
        } else if (slice_is(call->argv[i], "force") && !options->force) {
            options->force = true;
        } else {
            return call_fail(call, ERR_SYNTAX);
        }
    }
    return true;
}

static const char *start_failover(struct engine *engine, const struct failover_options *options)
{
    const struct address *target = options->has_target ? &options->target : NULL;
    int64_t timeout_us = sync_duration_us(options->timeout_ms, US_PER_MS);
    if (!engine->sync.replication.leases.is_on)
        return handover_start(&engine->sync.replication, target, timeout_us, options->force);
    if (options->force)
        return "FAILOVER FORCE could lose writes. Under a coordinator, use lapse-ctl promote.";
    return membership_hand_over(engine->membership, target, timeout_us);
}

static void cmd_failover(struct call *call)
{
    struct failover_options options = {0};
    const char *refusal;
    if (call->argc == 2 && slice_is(call->argv[1], "abort"))
        refusal = handover_abort(replication_of(call));
    else if (parse_failover(call, &options))
        refusal = start_failover(call->engine, &options);
    else
        return;
    if (refusal != NULL)
        reply_errorf(call->reply, "ERR %s", refusal);
    else
        reply_ok(call->reply);
}

static void cmd_position(struct call *call)
{
    const struct replication *replication = replication_of(call);
    char token[POSITION_TOKEN_SIZE];
    position_format(replication_position(replication), token);
    if (replication->whole)
        reply_text(call->reply, token);
    else
        reply_error(call->reply, ERR_NO_WHOLE_COPY);
}

static void cmd_await(struct call *call)
{
    struct position position;
    int64_t timeout_ms;
    if (!position_parse(call->argv[1], &position))
        reply_error(call->reply, "ERR Invalid token: pass what LAPSE.POSITION returned, unchanged");
    else if (call_timeout_ms(call, 2, &timeout_ms))
        wait_for_position(&call->engine->confirmations, call, position, timeout_ms);
}

struct slice replication_peer_host(const struct client *client)
{
    const char *address = client->address;
    size_t bracket = address[0] == '[';
    const char *colon = strrchr(address, ':');
    if (colon == NULL || strchr(address, '/') != NULL)
        return SLICE("localhost");
    struct slice host = {address + bracket, (size_t)(colon - address) - 2 * bracket};
    return frame_host_is_valid(host) ? host : SLICE("localhost");
}

static void accept_forwarding(struct call *call, const struct hello *hello)
{
    struct engine *engine = call->engine;
    const char *refusal = forwarding_link_refusal(replication_of(call), hello);
    if (refusal != NULL) {
        reply_error(call->reply, refusal);
        return;
    }
    reply_ok(call->reply);
    engine->host.adopt_link(engine->host.context, call->client,
                            sessions_accept(&engine->forwarding->sessions, hello));
}

static void accept_move(struct call *call, const struct hello *hello)
{
    struct engine *engine = call->engine;
    struct address source;
    address_set(&source, replication_peer_host(call->client), hello->port);
    reply_ok(call->reply);
    engine->host.adopt_link(engine->host.context, call->client,
                            imports_accept(&engine->moves->imports, &source));
}

static void cmd_sync(struct call *call)
{
    struct frame_decoder decoder = {0};
    struct frame frame;
    size_t size;
    bool for_clock = slice_is(call->argv[1], "clock");
    enum frame_status status = frame_decode(&decoder, call->argv[2], &frame, &size);
    bool for_forwarding = slice_is(call->argv[1], "forward");
    bool for_move = slice_is(call->argv[1], "move");
    if (!for_clock && !for_forwarding && !for_move && !slice_is(call->argv[1], "stream")) {
        reply_error(call->reply, ERR_SYNTAX);
    } else if (status != FRAME_OK || frame.type != FRAME_HELLO || size != call->argv[2].len) {
        reply_errorf(call->reply, "ERR LAPSE.SYNC is for lapse replicas, and was given %s",
                     status == FRAME_BAD ? decoder.problem : "no Hello frame");
    } else if (for_move) {
        accept_move(call, &frame.hello);
    } else if (for_forwarding) {
        accept_forwarding(call, &frame.hello);
    } else {
        reply_ok(call->reply);
        struct link *link = replication_accept(replication_of(call), &frame.hello, for_clock,
                                               replication_peer_host(call->client));
        call->engine->host.adopt_link(call->engine->host.context, call->client, link);
    }
    frame_decoder_free(&decoder);
}

#define ANY_TIME (CMD_LOADING | CMD_STALE)
#define ROLE_CHANGE (CMD_ADMIN | CMD_NO_SCRIPT | CMD_STALE)

static const struct command rows[] = {
    {"replicaof", cmd_replicaof, 3, ROLE_CHANGE, .flags_for = replicaof_flags,
     .syntax = "host port",
     .summary = "Makes this node a replica of another, or with NO ONE a primary."},
    {"slaveof", cmd_replicaof, 3, ROLE_CHANGE, .flags_for = replicaof_flags, .syntax = "host port",
     .summary = "The older name of REPLICAOF."},
    {"role", cmd_role, 1, ANY_TIME | CMD_FAST | CMD_NO_SCRIPT | CMD_DANGEROUS, .syntax = "",
     .summary = "Shows this node's role, offset and links."},
    {"failover", cmd_failover, -1, ROLE_CHANGE,
     .syntax = "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]",
     .summary = "Hands the primary's role to a replica without losing a write."},
    {"lapse.sync", cmd_sync, 3, LINK_OPENING | CMD_SKIP_SLOWLOG,
     .syntax = "STREAM|CLOCK|FORWARD|MOVE hello",
     .summary = "Opens a replica's link. Only replicas send it.", .same_right_as = "psync"},
    {0},
};

static const struct command waiting_rows[] = {
    {"wait", cmd_wait, 3, CMD_BLOCKING, .syntax = "numreplicas timeout",
     .summary = "Waits until so many replicas have this connection's writes."},
    {"lapse.position", cmd_position, 1, CMD_FAST | CMD_STALE, .syntax = "",
     .summary = "Returns a token for all that this node has applied."},
    {"lapse.await", cmd_await, 3, CMD_BLOCKING | CMD_STALE, .syntax = "token timeout-ms",
     .summary = "Waits until this node has applied all that a token stands for."},
    {0},
};

const struct command_family replication_commands = {&GROUP_SERVER, rows};
const struct command_family replication_waiting_commands = {&GROUP_CONNECTION, waiting_rows};
