#include "node/engine/commands/admission.h"

#include "node/clients/auth/acl.h"
#include "node/clients/keys/transaction.h"
#include "node/engine/cluster/routing.h"
#include "node/engine/commands/forwardable.h"
#include "node/engine/commands/refusals.h"
#include "node/engine/commands/sentinel.h"
#include "node/engine/state/access.h"
#include "node/engine/state/fresh_reads.h"
#include "node/engine/state/role.h"

/* What a transaction can do only if all its commands can. */
static const unsigned PERMISSIVE_FLAGS = CMD_LOADING | CMD_STALE;
/* What a transaction does if any of its commands does. */
static const unsigned EFFECT_FLAGS =
    CMD_READ | CMD_MAY_READ | CMD_WRITE | CMD_GROWS | CMD_MAY_REPLICATE;
static const unsigned CHANGING_FLAGS = CMD_WRITE | CMD_MAY_REPLICATE;

/* The node's state */

static enum verdict refuse(struct call *call, const char *error)
{
    reply_error(call->reply, error);
    return VERDICT_REFUSE;
}

static enum verdict check_key_locks(struct call *call, unsigned flags)
{
    const struct key_locks *locks = &call->engine->key_locks;
    return (flags & CHANGING_FLAGS) != 0 && key_locks_exist(locks) && key_locks_hold(locks, call)
               ? VERDICT_PARK
               : VERDICT_RUN;
}

static enum verdict check_redirect(struct call *call, unsigned flags)
{
    const struct client *client = call->client;
    const struct config_address *primary = &call->engine->config->replicaof;
    unsigned redirected_flags = client->reads_from_replica ? CMD_WRITE : CMD_WRITE | CMD_READ;
    if (!client->takes_redirects || !call->engine->state.is_replica ||
        call->engine->state.writes == ACCESS_HELD || primary->host[0] == '\0' ||
        (flags & redirected_flags) == 0 || call->origin == ORIGIN_SCRIPT)
        return VERDICT_RUN;
    reply_errorf(call->reply, "REDIRECT %s:%d", primary->host, primary->port);
    return VERDICT_REFUSE;
}

static enum verdict check_replication(struct call *call, unsigned flags)
{
    const struct engine *engine = call->engine;
    const struct node_state *state = &engine->state;
    bool may_replicate = (flags & CMD_MAY_REPLICATE) != 0;
    bool publishes = may_replicate && call->command->group == &GROUP_PUBSUB;
    /* A message would miss the new primary's subscribers, so it fares as a write does. */
    bool writes =
        (flags & CMD_WRITE) != 0 || (publishes && role_is_mistaken_by(engine, call->client));
    bool needs_lease = state->lacks_lease && (flags & (CMD_MAY_READ | CMD_MAY_REPLICATE)) != 0;
    enum access access = ACCESS_GRANTED;
    if (writes)
        access = state->writes;
    /* A script cannot wait once it has begun, and a message moves the offset of a handover. */
    else if (may_replicate && !needs_lease &&
             (publishes ? state->holds_messages : state->writes == ACCESS_HELD))
        access = ACCESS_HELD;
    else if (needs_lease || (flags & CMD_HEALTH_CHECK) != 0 ||
             ((flags & CMD_READ) != 0 && !state->reads_are_fresh))
        access = state->reads;

    /* A node that only holds reads back for a moment is healthy. */
    if (!access_is_refused(access))
        return access == ACCESS_HELD && (flags & CMD_HEALTH_CHECK) == 0 ? VERDICT_PARK
                                                                        : VERDICT_RUN;
    access_reply_refusal(access, &engine->sync, call->reply);
    /* Some libraries look for the new primary only when their connection ends. */
    if (writes && role_is_mistaken_by(engine, call->client))
        client_close_after_replies(call->client);
    return VERDICT_REFUSE;
}

static enum verdict check_files(struct call *call, unsigned flags)
{
    const struct node_state *state = &call->engine->state;
    if (state->is_loading && (flags & CMD_LOADING) == 0)
        return refuse(call, "LOADING Redis is loading the dataset in memory");
    /* Refusing PING, as Redis does, lets Sentinel replace a primary that cannot take writes. */
    if (state->disk_has_failed && ((flags & CMD_WRITE) != 0 || command_is(call->command, "ping")))
        return refuse(call, call->engine->persistence.refusal.data);
    return state->disk_is_behind && (flags & CHANGING_FLAGS) != 0 ? VERDICT_PARK : VERDICT_RUN;
}

struct rdb_debts {
    const struct call *call;
    bool must_wait;
};

static void ask_rdb_maker(void *context, struct slice key, enum key_access access)
{
    struct rdb_debts *debts = context;
    if ((access & KEY_WRITE) != 0)
        debts->must_wait |=
            rdb_maker_must_wait(&debts->call->engine->persistence.maker, debts->call->database, key,
                                (access & KEY_WHOLE) == 0);
}

static enum verdict check_rdb_file(struct call *call, unsigned flags)
{
    struct rdb_debts debts = {call, false};
    if (call->engine->state.is_copying_for_rdb && (flags & CHANGING_FLAGS) != 0 &&
        call->origin != ORIGIN_SCRIPT)
        transaction_each_key(call, ask_rdb_maker, &debts);
    return debts.must_wait ? VERDICT_PARK : VERDICT_RUN;
}

static enum verdict check_pause(struct call *call, unsigned flags)
{
    enum pause_mode pause = call->engine->state.pause;
    return pause == PAUSE_ALL || (pause == PAUSE_WRITE && (flags & CHANGING_FLAGS) != 0)
               ? VERDICT_PARK
               : VERDICT_RUN;
}

/* A transaction waits at its EXEC, and a script before it begins. */
static enum verdict check_freshness(struct call *call, unsigned flags)
{
    bool is_queued = call->client->transaction.open && (flags & CMD_NOT_QUEUED) == 0;
    return call->engine->state.reads_are_fresh && (flags & (CMD_READ | CMD_MAY_READ)) != 0 &&
                   call->origin != ORIGIN_SCRIPT && !is_queued
               ? fresh_reads_admit(call)
               : VERDICT_RUN;
}

static bool is_exec(const struct call *call)
{
    return call->command != NULL && (call->command->flags & CMD_NOT_QUEUED) != 0 &&
           command_is(call->command, "exec");
}

/* For a node that forwards: whether it is the primary's state that counts, and not this node's. */
static bool is_for_primary(const struct call *call, unsigned flags)
{
    const struct transaction *transaction = &call->client->transaction;
    if (!transaction->open)
        return command_needs_primary(call, flags);
    return (flags & CHANGING_FLAGS) != 0 || (is_exec(call) && transaction->watches_elsewhere);
}

static enum verdict check_forwarding(struct call *call, unsigned flags)
{
    const struct transaction *transaction = &call->client->transaction;
    /* It is only queued, or is an EXEC that will run nothing. */
    if (transaction->open && (!is_exec(call) || transaction->refused || transaction->watch_broken))
        return VERDICT_RUN;
    const struct served_command *unportable = transaction_find_unportable(transaction);
    if (unportable != NULL) {
        reply_errorf(call->reply,
                     "ERR '%s' concerns this node or connection, so it cannot be in a "
                     "transaction that is forwarded to the primary",
                     unportable->full_name);
        return VERDICT_REFUSE;
    }
    return call->is_repeat || check_pause(call, flags) == VERDICT_PARK ? VERDICT_PARK
                                                                       : VERDICT_FORWARD;
}

/* A check added here must have its flags in engine->checked_flags while it can stop a command. */
static __attribute__((noinline)) enum verdict check_node(struct call *call, unsigned flags)
{
    static enum verdict (*const CHECKS[])(struct call * call, unsigned flags) = {
        check_key_locks, sentinel_check_promotion, check_redirect,  check_replication, check_files,
        check_pause,     check_rdb_file,           check_freshness,
    };
    if ((flags & call->engine->checked_flags) == 0)
        return check_freshness(call, flags);
    if (call->origin == ORIGIN_CLIENT) {
        if (call->client->is_session && !command_is_portable(call->command))
            return refuse(call, "ERR This command cannot be forwarded");
        if (role_forwards_for(call->engine, call->client) && is_for_primary(call, flags))
            return check_forwarding(call, flags);
    }
    for (size_t i = 0; i < COUNT_OF(CHECKS); i++) {
        enum verdict verdict = CHECKS[i](call, flags);
        /* A script cannot wait, and finishes as it was admitted. */
        if (verdict == VERDICT_REFUSE || (verdict == VERDICT_PARK && call->origin != ORIGIN_SCRIPT))
            return verdict;
    }
    if ((flags & CMD_WRITE) != 0 && call->store->expiry_rule != EXPIRY_DELETE)
        return refuse(call, "TRYAGAIN Writes are held, and this script was admitted as a read");
    return VERDICT_RUN;
}

static __attribute__((noinline)) enum verdict check_guards(struct call *call, unsigned flags)
{
    const struct engine *engine = call->engine;
    enum verdict verdict =
        engine->config->cluster_enabled ? routing_admit(call, flags) : VERDICT_RUN;
    return verdict == VERDICT_RUN && (flags & engine->guarded_flags) != 0 ? check_node(call, flags)
                                                                          : verdict;
}

/* The client's state. Each of these replies if it returns false. */

static inline bool is_well_formed(struct call *call)
{
    const struct served_command *command = call->command;
    if (command == NULL) {
        refuse_unknown(call);
        return false;
    }
    return (command_takes(command->row, call->argc) && command->row->run != NULL) ||
           call_fail_arity(call);
}

/* A health check without a password learns that the node is unfit, but only the error's code. */
static inline bool is_authenticated(struct call *call, unsigned flags)
{
    if (!client_needs_auth(call->client) || (flags & CMD_NO_AUTH) != 0)
        return true;
    size_t mark = call->reply->bytes.len;
    if ((flags & CMD_HEALTH_CHECK) == 0 || check_node(call, flags) != VERDICT_REFUSE)
        return call_fail(call, "NOAUTH Authentication required.");
    refusal_hide_cause(&call->reply->bytes, mark);
    return false;
}

static inline bool fits_transaction(struct call *call, unsigned flags)
{
    if (!call->client->transaction.open)
        return true;
    if ((flags & CMD_NO_MULTI) != 0)
        return call_fail(call, "ERR Command not allowed inside a transaction");
    unsigned together = call->client->transaction.any_flags | flags;
    if ((together & CMD_DEMOTES) != 0 && (together & CHANGING_FLAGS) != 0)
        return call_fail(call, "ERR A transaction cannot both write and make this node a replica, "
                               "since the sync would discard the write");
    return true;
}

static inline bool fits_subscriber(struct call *call, unsigned *flags)
{
    if (!client_is_subscribed(call->client))
        return true;
    /* Its PING asks only whether the connection lives, and messages still reach it. */
    if ((*flags & CMD_HEALTH_CHECK) != 0)
        *flags = (*flags & ~(unsigned)CMD_HEALTH_CHECK) | CMD_LOADING;
    if (call->client->reply.resp3 || (*flags & CMD_SUBSCRIBED) != 0)
        return true;
    reply_errorf(call->reply,
                 "ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT "
                 "/ RESET are allowed in this context",
                 call->command->full_name);
    return false;
}

static inline bool fits_busy_script(struct call *call, unsigned flags)
{
    const char *busy = call->engine->state.busy;
    return busy == NULL || (flags & CMD_BUSY) != 0 || call_fail(call, busy);
}

/* All of it, in order */

static inline unsigned flags_of(const struct call *call)
{
    const struct served_command *command = call->command;
    if (command->row->flags_for == NULL || call->origin == ORIGIN_TRANSACTION)
        return command->flags;
    return command->row->flags_for(command->context, call->argv, call->argc, command->flags) |
           CMD_ANY;
}

static inline __attribute__((always_inline)) enum verdict judge(struct call *call, unsigned *flags,
                                                                bool is_request)
{
    struct engine *engine = call->engine;
    const struct transaction *transaction = &call->client->transaction;
    if (is_request && !is_well_formed(call))
        return VERDICT_REFUSE;
    *flags = flags_of(call);
    if (is_request && !(is_authenticated(call, *flags) && fits_transaction(call, *flags)))
        return VERDICT_REFUSE;
    if (!acl_admit(engine->acl, call))
        return VERDICT_REFUSE;
    if (is_request && !(fits_subscriber(call, flags) && fits_busy_script(call, *flags)))
        return VERDICT_REFUSE;

    /* EXEC meets the node's state for all its commands, so that none of them is left out. */
    if (call->origin == ORIGIN_TRANSACTION)
        return VERDICT_RUN;
    if (is_request && transaction->open && is_exec(call))
        *flags = (*flags & (transaction->all_flags | ~PERMISSIVE_FLAGS)) |
                 (transaction->any_flags & EFFECT_FLAGS) |
                 (transaction->watched.count > 0 ? CMD_MAY_READ : 0);

    /* Only in a cluster does a command take the detour without a guarded flag. */
    enum verdict verdict = VERDICT_RUN;
    if ((*flags & engine->detour_flags) != 0 &&
        !(is_request && (*flags & engine->guarded_flags) == 0 && routing_is_plain(engine, call)))
        verdict = check_guards(call, *flags);
    if (verdict == VERDICT_RUN && (*flags & engine->memory_limit.guarded_flags) != 0)
        verdict = memory_limit_admit(&engine->memory_limit, call, *flags);
    return verdict;
}

static void note_refusal(struct call *call, size_t mark, bool is_request)
{
    struct buffer *output = &call->reply->bytes;
    if (is_request && is_exec(call)) {
        transaction_end(call->client);
        if (!routing_is_redirection(slice_after(buffer_slice(output), mark)))
            refusal_abort_transaction(output, mark);
    } else if (is_request && call->client->transaction.open) {
        call->client->transaction.refused = true;
    } else if (is_request && call->client->is_session && call->command != NULL &&
               command_is(call->command, "multi")) {
        /* The commands that follow were queued on the replica, and must not run one by one. */
        transaction_begin(call->client);
        call->client->transaction.refused = true;
    }
    if (call->command != NULL)
        call->command->stats.rejected++;
    if (output->len > mark)
        clients_count_error(&call->engine->clients, slice_after(buffer_slice(output), mark));
}

enum verdict admission_check(struct call *call, unsigned *flags)
{
    size_t mark = call->reply->bytes.len;
    bool is_request = call->origin == ORIGIN_CLIENT && !call->is_repeat;
    /* With a constant, each of the two compiles to only its own checks. */
    enum verdict verdict = is_request ? judge(call, flags, true) : judge(call, flags, false);
    if (verdict == VERDICT_REFUSE)
        note_refusal(call, mark, is_request);
    return verdict;
}

bool admission_joins_burst(struct call *call)
{
    const struct served_command *command = call->command;
    const struct acl_user *user = call->client->user;
    if (command == NULL || !command_takes(command->row, call->argc) || command->row->run == NULL)
        return false;
    unsigned flags = flags_of(call);
    /* The end of the client's input cancels a wait, and would take the earlier writes along. */
    if ((flags & CMD_BLOCKING) != 0)
        return false;
    if (call->engine->config->cluster_enabled && !call->client->is_session &&
        !routing_is_keyless(call))
        return false;
    return role_forwards_for(call->engine, call->client) && command_needs_primary(call, flags) &&
           command_is_portable(command) && check_pause(call, flags) == VERDICT_RUN &&
           (user->unrestricted ||
            acl_check(user, command, call->database, call->argv, call->argc).reason ==
                DENIED_NOTHING);
}
