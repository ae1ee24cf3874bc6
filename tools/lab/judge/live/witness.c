#include "tools/lab/judge/live/witness.h"

#include "proto/memory.h"
#include "proto/reply.h"
#include "tools/common/duration.h"
#include "tools/common/text.h"

#include <poll.h>
#include <stdio.h>
#include <sys/param.h>

enum {
    QUESTIONS_MAX = 4096,
    POSITIONS_PER_SECOND = 200,
    HURRY_MS = 50,
    /* libfaketime looks for a new time once a second. */
    CLOCK_JUMP_US = 1500000
};

/* Gives whether the key exists, whether it has fields, the next two deadlines, and whether the
 * first ends it. A large hash is taken to change at any time. */
static const char LIFETIME_SCRIPT[] =
    "local key = KEYS[1]\n"
    "local whole = redis.call('PTTL', key)\n"
    "if whole == -2 then return {0, 0, -1, -1, 1} end\n"
    "if ARGV[1] == '0' or redis.call('TYPE', key).ok ~= 'hash' then\n"
    "  return {1, 0, whole, -1, 1}\n"
    "end\n"
    "if redis.call('HLEN', key) > 1000 then return {1, 1, 0, 0, 0} end\n"
    "local fields = redis.call('HKEYS', key)\n"
    "local times = whole >= 0 and {whole} or {}\n"
    "for _, ttl in ipairs(redis.pcall('HPTTL', key, 'FIELDS', #fields, unpack(fields))) do\n"
    "  if ttl ~= -1 then times[#times + 1] = math.max(ttl, 0) end\n"
    "end\n"
    "table.sort(times)\n"
    "local first, second = times[1] or -1, -1\n"
    "for _, ttl in ipairs(times) do if ttl > first + 2 then second = ttl break end end\n"
    "if #times > 0 and times[2] == nil and first == whole then return {1, 1, first, -1, 1} end\n"
    "return {1, 1, first, second, 0}\n";

struct question {
    struct witness *witness;
    int64_t sent_us;
    int64_t epoch;
    uint64_t key;
    int64_t write_count;
    int64_t writes_ended;
    bool serves_data;
    void (*done)(void *context);
    void *context;
};

bool witness_is_ready(const struct witness *witness)
{
    return node_is_running(witness->node) && witness->questions_open < QUESTIONS_MAX;
}

void witness_ask(struct witness *witness, int64_t database, struct slice request,
                 redisCallbackFn *done, void *context)
{
    witness->questions_open++;
    if (database != 0)
        channel_send(&witness->channel, NULL, NULL, "SELECT %lld", (long long)database);
    channel_send_request(&witness->channel, done, context, request);
    if (database != 0)
        channel_send(&witness->channel, NULL, NULL, "SELECT 0");
}

void witness_answered(struct witness *witness)
{
    witness->questions_open--;
}

static struct question *question_new(struct witness *witness)
{
    struct question *question = memory_allocate(sizeof *question);
    *question = (struct question){witness, monotonic_us(), .epoch = witness->all->epoch};
    return question;
}

static int64_t length_of(const redisReply *reply)
{
    return reply->integer >= 0 ? reply->integer : NEVER;
}

static void on_lifetime(redisAsyncContext *connection, void *answer, void *context)
{
    (void)connection;
    struct question *question = context;
    struct witnesses *all = question->witness->all;
    const redisReply *reply = answer;
    struct lifetime lifetime;
    bool is_known = reply != NULL && reply->elements == 5 && question->epoch == all->epoch;
    if (is_known)
        lifetime =
            (struct lifetime){{question->sent_us, monotonic_us()}, reply->element[0]->integer,
                              reply->element[1]->integer,          length_of(reply->element[2]),
                              length_of(reply->element[3]),        reply->element[4]->integer};
    judge_learn_lifetime(all->judge, question->key, is_known ? &lifetime : NULL);
    witness_answered(question->witness);
    free(question);
}

void witness_ask_lifetime(struct witness *witness, int64_t database, struct slice key)
{
    struct question *question = question_new(witness);
    question->key = judge_key(database, key);
    const struct slice words[] = {SLICE("EVAL_RO"), slice_of(LIFETIME_SCRIPT), SLICE("1"), key,
                                  slice_of(witness->all->fields_may_expire ? "1" : "0")};
    struct reply request = {0};
    reply_bulks(&request, words, COUNT_OF(words));
    witness_ask(witness, database, buffer_slice(&request.bytes), on_lifetime, question);
    buffer_free(&request.bytes);
}

static struct term *find_term(struct witness *witness, struct slice id)
{
    struct witnesses *all = witness->all;
    for (struct term *term = all->terms; term < all->terms + TERMS_KEPT; term++)
        if (term->node == witness->node && term->pid == witness->pid && slice_is(id, term->id))
            return term;
    all->term_count++;
    struct term *term = &all->terms[all->term_count % TERMS_KEPT];
    *term = (struct term){all->term_count, .node = witness->node, .shard = witness->node->shard,
                          .pid = witness->pid};
    snprintf(term->id, sizeof term->id, "%.*s", SLICE_FORMAT(id));
    return term;
}

/* The number of the latest term with that id, or NEVER. */
static int64_t number_of_term(const struct witnesses *all, struct slice id)
{
    int64_t number = 0;
    for (const struct term *term = all->terms; term < all->terms + TERMS_KEPT; term++)
        if (slice_is(id, term->id))
            number = MAX(number, term->number);
    return number != 0 ? number : NEVER;
}

/* An empty primary may still recover from its replicas, until it takes a write. 0 is any term. */
static void give_up_recovery(struct witnesses *all, int64_t empty_term)
{
    for (struct term *term = all->terms; term < all->terms + TERMS_KEPT; term++)
        if (term->emptied_by != 0 && (empty_term == 0 || term->emptied_by == empty_term)) {
            ledger_end_term(all->ledger, (struct position){term->number, NOTHING_KEPT});
            term->emptied_by = 0;
            term->is_over = true;
        }
}

/* Redis may take a new id and forget its parent's, though it keeps its data. */
static bool began_empty(const struct witnesses *all, const struct term *present, const char *info)
{
    for (const struct term *term = all->terms; term < all->terms + TERMS_KEPT; term++)
        if (term->pid == present->pid && term->number < present->number && term->began_with_data)
            return false;
    return info_integer(info, "second_repl_offset", 0) <= 0 &&
           info_integer(info, "aof_enabled", 0) == 0 &&
           info_integer(info, "rdb_last_load_keys_loaded", 0) == 0;
}

/* Ends the other terms of the same data by what the primary says of its own. */
static void succeed(struct witnesses *all, struct term *present, const char *info)
{
    int64_t fork_offset = info_integer(info, "second_repl_offset", 0) - 1;
    struct slice parent_id = info_field(info, "master_replid2");
    int64_t parent_number = number_of_term(all, parent_id);
    present->began_with_data |= !began_empty(all, present, info);
    give_up_recovery(all, parent_number);
    for (struct term *term = all->terms; term < all->terms + TERMS_KEPT; term++) {
        if (term == present || term->number == 0 || term->shard != present->shard)
            continue;
        bool is_parent = slice_is(parent_id, term->id);
        bool is_earlier = term->number < present->number;
        struct position kept = {term->number, is_parent ? fork_offset : 0};
        /* A replica that got nothing of a term names an earlier one as its parent. */
        if (is_parent || (is_earlier && term->number > parent_number))
            ledger_end_term(all->ledger, kept);
        if (!term->is_over && term->emptied_by != present->number)
            judge_doubt_writes(all->judge, is_parent ? ledger_first_beyond(all->ledger, kept) : 0,
                               monotonic_us());
        bool is_emptied = !present->began_with_data && term->pid != present->pid &&
                          (is_earlier || !term->is_over);
        term->emptied_by = is_emptied ? present->number : 0;
        term->is_over |= !is_emptied;
    }
}

/* Whether the data has changed since the last report, and only one write can have done it. */
static bool learn_changes(const struct question *question, const char *info)
{
    struct witness *witness = question->witness;
    int64_t changes = info_integer(info, "rdb_changes_since_last_save", 0);
    int64_t removals = info_integer(info, "expired_keys", 0) +
                       info_integer(info, "expired_subkeys", 0) +
                       info_integer(info, "expired_fields", 0) + witness->evicted_keys;
    bool is_one_change = changes > witness->changes && removals == witness->removals &&
                         witness->all->writes_started - witness->writes_ended == 1;
    witness->changes = changes;
    witness->removals = removals;
    witness->writes_ended = question->writes_ended;
    return is_one_change;
}

static void learn_position(const struct question *question, const char *info)
{
    struct witness *witness = question->witness;
    struct witnesses *all = witness->all;
    int64_t evicted_keys = info_integer(info, "evicted_keys", 0);
    if (evicted_keys != witness->evicted_keys)
        witness->evicted_by_us = monotonic_us();
    witness->evicted_keys = evicted_keys;
    struct position former = witness->position;
    witness->position = (struct position){0};
    if (question->serves_data && slice_is(info_field(info, "role"), "master")) {
        struct term *term = find_term(witness, info_field(info, "master_replid"));
        witness->position =
            (struct position){term->number, info_integer(info, "master_repl_offset", 0)};
        if (former.term != term->number && former.term != 0)
            all->epoch++;
        if (node_primary(witness->node) == witness->node)
            succeed(all, term, info);
        if (former.term == term->number && question->write_count > witness->confirmed_count &&
            witness->position.offset > former.offset)
            give_up_recovery(all, term->number);
    }
    ledger_confirm(all->ledger, witness->node, witness->confirmed_count, question->write_count,
                   witness->position, learn_changes(question, info));
    witness->confirmed_count = question->write_count;
}

static void on_size(redisAsyncContext *connection, void *answer, void *context)
{
    (void)connection;
    struct question *question = context;
    const redisReply *reply = answer;
    question->serves_data = reply != NULL && reply->type == REDIS_REPLY_INTEGER;
}

static void on_expired_stream(redisAsyncContext *connection, void *answer, void *context)
{
    (void)connection;
    struct witness *witness = context;
    const redisReply *reply = answer;
    /* "KEY MAXLEN". It is remembered after it is switched off, since a replica may lag. */
    const char *setting = reply != NULL && reply->elements == 2 ? reply->element[1]->str : "";
    const char *key_end = strrchr(setting, ' ');
    if (key_end != NULL)
        witness->expired_stream =
            judge_key(0, (struct slice){setting, (size_t)(key_end - setting)});
}

static void on_position(redisAsyncContext *connection, void *answer, void *context)
{
    (void)connection;
    struct question *question = context;
    struct witness *witness = question->witness;
    const redisReply *reply = answer;
    if (reply != NULL && reply->type == REDIS_REPLY_STRING)
        learn_position(question, reply->str);
    else
        witness->position = (struct position){0};
    witness->is_asking_position = false;
    witness_answered(witness);
    if (question->done != NULL)
        question->done(question->context);
    free(question);
}

void witness_ask_position(struct witness *witness, void (*done)(void *context), void *context)
{
    struct question *question = question_new(witness);
    question->write_count = ledger_count(witness->all->ledger);
    question->writes_ended = witness->all->writes_ended;
    question->done = done;
    question->context = context;
    witness->is_asking_position = true;
    witness->position_is_due = false;
    witness->questions_open++;
    if (done != NULL)
        channel_send(&witness->channel, on_expired_stream, witness, "CONFIG GET expired-stream");
    /* A primary that is recovering its data holds this back, or refuses it. */
    channel_send(&witness->channel, on_size, question, "DBSIZE");
    channel_send(&witness->channel, on_position, question, "INFO persistence stats replication");
}

bool witness_hurry(struct witness *witness)
{
    if (witness->channel.connection != NULL)
        redisAsyncHandleWrite(witness->channel.connection);
    redisAsyncContext *connection = witness->channel.connection;
    if (connection == NULL || !node_is_running(witness->node) ||
        poll(&(struct pollfd){connection->c.fd, POLLIN, 0}, 1, HURRY_MS) <= 0)
        return false;
    redisAsyncHandleRead(connection);
    return true;
}

void witness_precede_write(struct witness *witness, bool hides_change)
{
    while (witness->awaits_proof && witness->is_asking_position && witness_hurry(witness))
        continue;
    witness->awaits_proof = hides_change;
}

static void follow_changes(struct witness *witness, struct node *node, int64_t now_us)
{
    struct witnesses *all = witness->all;
    bool leads = node_primary(node) == node;
    if (witness->pid != node->pid) {
        channel_close(&witness->channel);
        witness->channel = node_channel(node);
        witness->position = (struct position){0};
        all->epoch += leads;
    }
    if (leads && witness->primary != node) {
        witness->position = (struct position){0};
        witness->evicted_keys = 0;
        all->epoch++;
        /* What a former primary has evicted stays evicted. */
        if (witness->primary != NULL)
            witness->evicted_by_us = witness_of(all, witness->primary)->evicted_by_us;
    }
    int64_t clock_ms = node_primary(node)->skew_ms + node->lab->advanced_ms;
    if (leads && clock_ms != witness->clock_ms)
        judge_doubt_deadlines(all->judge, (struct span){now_us, now_us + CLOCK_JUMP_US});
    witness->clock_ms = clock_ms;
    witness->pid = node->pid;
    witness->primary = node_primary(node);
}

void witnesses_review(struct witnesses *all, int64_t now_us)
{
    for (EACH_NODE(node, all->lab)) {
        struct witness *witness = witness_of(all, node);
        witness->all = all;
        witness->node = node;
        follow_changes(witness, node, now_us);
        bool is_unknown = witness->primary == node && witness->position.term == 0 &&
                          node->report.role == ROLE_PRIMARY;
        if ((witness->position_is_due || is_unknown) && !witness->is_asking_position &&
            witness_is_ready(witness) && budget_allows(&all->positions, now_us)) {
            budget_spend(&all->positions, now_us, POSITIONS_PER_SECOND);
            witness_ask_position(witness, NULL, NULL);
        }
    }
}

bool witnesses_are_busy(const struct witnesses *all)
{
    for (const struct witness *witness = all->nodes; witness < all->nodes + NODES_MAX; witness++)
        if (witness->node != NULL && node_is_running(witness->node) &&
            (witness->questions_open > 0 || witness->position_is_due))
            return true;
    return false;
}

void witnesses_finish(struct witnesses *all)
{
    give_up_recovery(all, 0);
}

void witnesses_close(struct witnesses *all)
{
    for (size_t i = 0; i < NODES_MAX; i++)
        channel_close(&all->nodes[i].channel);
}
