#include "tools/lab/judge/live/inquiry.h"

#include "proto/memory.h"
#include "tools/common/duration.h"
#include "tools/common/text.h"
#include "tools/lab/base/output.h"
#include "tools/lab/front/resp.h"

#include <stdio.h>
#include <sys/param.h>
#include <xxhash.h>

enum {
    REQUEST_BYTES_MAX = 64 << 10,
    EXCERPT_BYTES = 60,
    /* A replica without a fault is taken to have every write that is older than this. */
    HEALTHY_LAG_US = 1000000,
    HURRIED_MAX = 16
};

/* The start of a reply's values. */
struct excerpt {
    size_t len;
    char bytes[EXCERPT_BYTES + 1];
};

struct inquiry {
    LIST_ENTRY(inquiry) link;
    struct inquiries *all;
    struct node *node;
    struct witness *witness;
    struct meaning meaning;
    int64_t database;
    int64_t epoch;
    struct buffer request;
    bool awaits_truth, awaits_answer;
    bool is_prompt; /* a fault makes it worth holding a write back for */
    struct read read;
    struct truth truth;
    struct answer *values; /* for MGET: those that it got, and then the true ones */
    struct ruling ruling;
    struct excerpt got, expected;
    char client[SHOWN_CLIENT_BYTES];
    inquiry_done_fn *done;
    void *context;
    uint64_t keys[];
};

static void excerpt_add(struct excerpt *excerpt, struct slice value)
{
    const struct slice parts[] = {slice_of(excerpt->len > 0 ? ", " : ""), value};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct slice kept = {parts[i].data,
                             MIN(parts[i].len, sizeof excerpt->bytes - excerpt->len)};
        slice_copy_to(excerpt->bytes + excerpt->len, kept);
        excerpt->len += kept.len;
    }
}

static void excerpt_add_resp(struct excerpt *excerpt, struct slice reply)
{
    struct resp_item item;
    while (excerpt->len <= EXCERPT_BYTES && resp_take(&reply, &item) == RESP_COMPLETE)
        if (strchr("*%~", item.type) == NULL)
            excerpt_add(excerpt, item.type == '_' ? SLICE("(nil)") : item.text);
}

static void excerpt_add_reply(struct excerpt *excerpt, const redisReply *reply)
{
    char number[32];
    if (reply->type == REDIS_REPLY_INTEGER)
        excerpt_add(excerpt,
                    (struct slice){number, (size_t)sprintf(number, "%lld", reply->integer)});
    else if (reply->type != REDIS_REPLY_ARRAY)
        excerpt_add(excerpt, reply->type == REDIS_REPLY_NIL
                                 ? SLICE("(nil)")
                                 : (struct slice){reply->str, reply->len});
    for (size_t i = 0; i < reply->elements && excerpt->len <= EXCERPT_BYTES; i++)
        excerpt_add_reply(excerpt, reply->element[i]);
}

static const char *excerpt_text(const struct excerpt *excerpt, struct buffer *text)
{
    append_shortened(text, (struct slice){excerpt->bytes, excerpt->len}, EXCERPT_BYTES);
    return excerpt->len > 0 ? text_of(text) : "(empty)";
}

struct inquiry *inquiry_new(struct inquiries *all, struct node *node, int64_t database,
                            const struct meaning *meaning, const struct slice *arguments,
                            size_t count)
{
    size_t len = 0;
    for (size_t i = 0; i < count; i++)
        len += arguments[i].len + sizeof(uint64_t);
    if (len > REQUEST_BYTES_MAX)
        return NULL;
    struct inquiry *inquiry =
        memory_zeroed(1, sizeof *inquiry + meaning->key_count * sizeof(uint64_t));
    inquiry->all = all;
    inquiry->node = node;
    inquiry->database = database;
    inquiry->meaning = *meaning;
    inquiry->awaits_answer = true;
    inquiry->truth.answer.is_error = true;
    if (meaning->command->form == FORM_MGET && meaning->key_count > 1)
        inquiry->values = memory_zeroed(2 * meaning->key_count, sizeof *inquiry->values);
    meaning_write_question(meaning, arguments, count, &inquiry->request);
    for (size_t i = 0; i < meaning->key_count; i++)
        inquiry->keys[i] =
            judge_key(database, arguments[meaning->first_key + i * meaning->key_step]);
    inquiry->read =
        (struct read){inquiry->keys, meaning->key_count, .order = meaning->command->order,
                      .question = XXH3_64bits(inquiry->request.data, inquiry->request.len)};
    return inquiry;
}

void inquiry_report_to(struct inquiry *inquiry, inquiry_done_fn *done, void *context)
{
    inquiry->done = done;
    inquiry->context = context;
}

static void skip_arguments(struct slice *rest, size_t count)
{
    struct resp_item item;
    for (size_t i = 0; i < count; i++)
        resp_take(rest, &item);
}

/* `rest` starts out as the request, and is at each key in turn. */
static struct slice next_key(const struct inquiry *inquiry, struct slice *rest)
{
    bool is_first = rest->data == inquiry->request.data;
    skip_arguments(rest, is_first ? inquiry->meaning.first_key + 1 : inquiry->meaning.key_step - 1);
    struct resp_item item = {0};
    resp_take(rest, &item);
    return item.text;
}

static void report(const struct inquiry *inquiry, const char *fault)
{
    struct buffer got = {0}, expected = {0};
    struct finding finding = {.verdict = inquiry->ruling.verdict,
                              .command = inquiry->meaning.command->name,
                              .database = inquiry->database,
                              .client = inquiry->client,
                              .node = inquiry->node->name,
                              .age_us = inquiry->ruling.age_us,
                              .fault = fault,
                              .got = excerpt_text(&inquiry->got, &got),
                              .expected = inquiry->truth.answer.is_error
                                              ? NULL
                                              : excerpt_text(&inquiry->expected, &expected)};
    const struct node *root = lab_root_of(inquiry->node);
    finding.node_was_replaced = root != NULL && root != inquiry->witness->node;
    struct slice rest = buffer_slice(&inquiry->request);
    for (size_t i = 0; i <= inquiry->ruling.key; i++)
        finding.key = next_key(inquiry, &rest);
    inquiry->all->listener.on_finding(inquiry->all->listener.context, &finding);
    buffer_free(&got);
    buffer_free(&expected);
}

static void conclude(struct inquiry *inquiry)
{
    struct inquiries *all = inquiry->all;
    enum verdict verdict = inquiry->ruling.verdict;
    struct buffer fault = {0};
    if (verdict_is_wrong(verdict))
        causes_describe(all->causes, inquiry->node,
                        inquiry->read.span.sent_us - inquiry->ruling.age_us, &fault);
    bool is_ordinary =
        verdict_is_wrong(verdict) && verdict != VERDICT_EXPIRED_READ && fault.len == 0;
    if (inquiry->done != NULL) {
        inquiry->done(inquiry->context, is_ordinary ? VERDICT_UNKNOWN : verdict);
    } else if (is_ordinary) {
        all->counts->ordinary_lag++;
    } else {
        all->counts->verdicts[verdict]++;
        if (verdict_is_wrong(verdict))
            report(inquiry, text_of(&fault));
    }
    buffer_free(&fault);
    buffer_free(&inquiry->request);
    free(inquiry->values);
    free(inquiry);
}

static bool has_same_primary(const struct inquiry *inquiry)
{
    return inquiry->epoch == inquiry->all->witnesses->epoch && inquiry->witness->position.term != 0;
}

static bool reads_expired_stream(const struct inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->read.key_count; i++)
        if (inquiry->keys[i] == inquiry->witness->expired_stream)
            return true;
    return false;
}

static void on_primary_checked(void *context)
{
    struct inquiry *inquiry = context;
    if (!has_same_primary(inquiry) || reads_expired_stream(inquiry) ||
        (inquiry->ruling.eviction_excuses &&
         inquiry->witness->evicted_by_us >= inquiry->ruling.written_us))
        inquiry->ruling.verdict = VERDICT_UNKNOWN;
    conclude(inquiry);
}

/* Each value of MGET stands for itself, so the first that is wrong is the one to blame. */
static struct ruling rule(struct judge *judge, const struct inquiry *inquiry)
{
    const struct read *whole = &inquiry->read;
    if (inquiry->values == NULL || whole->answer.is_error || inquiry->truth.answer.is_error)
        return judge_read(judge, whole, &inquiry->truth);
    struct ruling overall = {.verdict = VERDICT_RIGHT};
    for (size_t i = 0; i < whole->key_count && !verdict_is_wrong(overall.verdict); i++) {
        struct read read = {whole->keys + i, 1, whole->span, inquiry->values[i],
                            .current_until_us = whole->current_until_us};
        struct truth truth = {inquiry->truth.span, inquiry->values[whole->key_count + i]};
        struct ruling ruling = judge_read(judge, &read, &truth);
        ruling.key = i;
        if (ruling.verdict != VERDICT_RIGHT)
            overall = ruling;
    }
    return overall;
}

static void rule_if_ready(struct inquiry *inquiry)
{
    if (inquiry->awaits_truth || inquiry->awaits_answer)
        return;
    struct inquiries *all = inquiry->all;
    struct read *read = &inquiry->read;
    inquiry->ruling.verdict = VERDICT_UNKNOWN;
    if (inquiry->witness != NULL && has_same_primary(inquiry)) {
        int64_t began_us = causes_began_us(all->causes, inquiry->node, read->span.sent_us);
        read->current_until_us = began_us != NEVER ? began_us : read->span.sent_us - HEALTHY_LAG_US;
        inquiry->ruling = rule(all->witnesses->judge, inquiry);
    }
    if (!verdict_is_wrong(inquiry->ruling.verdict))
        conclude(inquiry);
    else if (inquiry->truth.answer.is_error)
        on_primary_checked(inquiry);
    else
        LIST_INSERT_HEAD(&all->differing, inquiry, link);
}

static void on_truth(redisAsyncContext *connection, void *answer, void *context)
{
    (void)connection;
    const redisReply *reply = answer;
    struct inquiry *inquiry = context;
    witness_answered(inquiry->witness);
    LIST_REMOVE(inquiry, link);
    inquiry->truth.span.answered_us = monotonic_us();
    inquiry->truth.answer = answer_of_reply(reply);
    if (reply != NULL)
        excerpt_add_reply(&inquiry->expected, reply);
    size_t count = inquiry->values != NULL ? inquiry->read.key_count : 0;
    for (size_t i = 0; i < count && reply != NULL && i < reply->elements; i++)
        inquiry->values[count + i] = answer_of_reply(reply->element[i]);
    inquiry->awaits_truth = false;
    rule_if_ready(inquiry);
}

void inquiry_start(struct inquiry *inquiry, int64_t sent_us)
{
    struct witnesses *witnesses = inquiry->all->witnesses;
    struct node *primary = node_primary(inquiry->node);
    /* The Sentinels may have named another that the lab has not heard of. */
    if (primary->lab->options.sentinel && (node_is_isolated(primary) || primary->paused))
        return;
    inquiry->witness = witness_of(witnesses, primary);
    inquiry->epoch = witnesses->epoch;
    inquiry->read.span.sent_us = inquiry->truth.span.sent_us = sent_us;
    if (!witness_is_ready(inquiry->witness))
        return;
    struct slice rest = buffer_slice(&inquiry->request);
    for (size_t i = 0; i < inquiry->read.key_count; i++) {
        struct slice key = next_key(inquiry, &rest);
        if (judge_wants_lifetime(witnesses->judge, inquiry->keys[i]))
            witness_ask_lifetime(inquiry->witness, inquiry->database, key);
    }
    inquiry->is_prompt = causes_began_us(inquiry->all->causes, inquiry->node, sent_us) != NEVER;
    inquiry->awaits_truth = true;
    LIST_INSERT_HEAD(&inquiry->all->asking, inquiry, link);
    witness_ask(inquiry->witness, inquiry->database, buffer_slice(&inquiry->request), on_truth,
                inquiry);
}

void inquiry_answer(struct inquiry *inquiry, struct answer answer, struct slice reply,
                    const char *client, int64_t answered_us)
{
    inquiry->read.answer = answer;
    inquiry->read.span.answered_us = answered_us;
    excerpt_add_resp(&inquiry->got, reply);
    resp_take(&reply, &(struct resp_item){0});
    for (size_t i = 0; inquiry->values != NULL && i < inquiry->read.key_count; i++)
        inquiry->values[i] = answer_take(&reply);
    snprintf(inquiry->client, sizeof inquiry->client, "%s", client);
    inquiry->awaits_answer = false;
    rule_if_ready(inquiry);
}

void inquiry_abandon(struct inquiry *inquiry)
{
    inquiry_answer(inquiry, answer_of_reply(NULL), SLICE(""), "", 0);
}

/* The inquiries that one report of a primary settles. */
struct batch {
    LIST_HEAD(, inquiry) inquiries;
};

static void on_position(void *context)
{
    struct batch *batch = context;
    for (struct inquiry *inquiry = LIST_FIRST(&batch->inquiries), *next; inquiry; inquiry = next) {
        next = LIST_NEXT(inquiry, link);
        on_primary_checked(inquiry);
    }
    free(batch);
}

/* A difference stands only if the primary then still leads, and has not evicted the key. */
void inquiries_review(struct inquiries *all)
{
    while (!LIST_EMPTY(&all->differing)) {
        struct witness *witness = LIST_FIRST(&all->differing)->witness;
        struct batch *batch = memory_zeroed(1, sizeof *batch);
        for (struct inquiry *inquiry = LIST_FIRST(&all->differing), *next; inquiry;
             inquiry = next) {
            next = LIST_NEXT(inquiry, link);
            if (inquiry->witness == witness) {
                LIST_REMOVE(inquiry, link);
                LIST_INSERT_HEAD(&batch->inquiries, inquiry, link);
            }
        }
        witness_ask_position(witness, on_position, batch);
    }
}

static struct witness *witness_to_hurry(const struct inquiries *all, uint64_t key)
{
    const struct inquiry *inquiry = LIST_FIRST(&all->asking);
    for (int i = 0; inquiry != NULL && i < HURRIED_MAX; i++, inquiry = LIST_NEXT(inquiry, link))
        for (size_t j = 0;
             inquiry->is_prompt && !inquiry->awaits_answer && j < inquiry->read.key_count; j++)
            if (key == ANY_KEY || key == inquiry->keys[j])
                return inquiry->witness;
    return NULL;
}

void inquiries_precede_write(struct inquiries *all, uint64_t key)
{
    for (struct witness *witness; (witness = witness_to_hurry(all, key)) != NULL;)
        if (!witness_hurry(witness)) {
            /* Not again for a primary that is stuck. */
            for (struct inquiry *it = LIST_FIRST(&all->asking); it; it = LIST_NEXT(it, link))
                it->is_prompt = false;
        }
}
