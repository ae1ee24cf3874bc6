#include "node/server/coordinator/transactions.h"

#include "node/server/coordinator/fields.h"
#include "node/server/coordinator/timers.h"
#include "proto/memory.h"

#include <math.h>

#define FIRST_CHECK_S 0.025
#define CHECK_INTERVAL_S 0.1
/* For so long, the answer to one transaction stands in for a probe before the next. */
#define ANSWER_LASTS_S 0.02
#define PAUSE_S 0.05
#define PAUSE_REFUSED_S 0.5
/* The node may have no more reason to write, and then nothing else ends the trouble. */
#define TROUBLE_LASTS_S 10.0

enum {
    /* One that is sent much later than it was meant would act on what is no longer so. */
    WAITING_CHECKS_MAX = 10,
    TIMEOUT_MS = 5000,
};

struct transaction {
    struct transactions *transactions;
    uint64_t id;
    json_t *request;
    struct gateway_call call;
    unsigned checks_waited;
    TAILQ_ENTRY(transaction) in_all;
};

static json_t *operation_for(const struct coordinator_write *write, json_t *key)
{
    if (write->deletes)
        return json_pack("{s{sO}}", "request_delete_range", "key", key);
    if (write->value.data == NULL)
        return json_pack("{s{sO}}", "request_range", "key", key);
    return json_pack("{s{sOso}}", "request_put", "key", key, "value",
                     field_from_bytes(write->value));
}

/* Each list has one item for a write, since etcd limits the longest. */
static json_t *request_for(const char *prefix, const struct coordinator_write *writes, size_t count)
{
    json_t *compare = json_array();
    json_t *success = json_array();
    json_t *failure = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *key = field_from_key(prefix, writes[i].key);
        if (writes[i].revision != ANY_REVISION)
            json_array_append_new(compare, json_pack("{sOssssso}", "key", key, "target", "MOD",
                                                     "result", "EQUAL", "mod_revision",
                                                     field_from_number(writes[i].revision)));
        json_array_append_new(success, operation_for(&writes[i], key));
        json_array_append_new(failure, operation_for(&(struct coordinator_write){0}, key));
        json_decref(key);
    }
    return json_pack("{sososo}", "compare", compare, "success", success, "failure", failure);
}

static json_t *entries_after(const json_t *request, const struct call_answer *answer, bool is_done)
{
    const json_t *operations = json_object_get(request, is_done ? "success" : "failure");
    const json_t *responses = json_object_get(answer->json, "responses");
    json_t *entries = json_array();
    for (size_t i = 0; i < json_array_size(operations); i++) {
        const json_t *range = json_object_get(json_array_get(responses, i), "response_range");
        json_array_extend(entries, json_object_get(range, "kvs"));
        json_t *put = json_copy(json_object_get(json_array_get(operations, i), "request_put"));
        if (put != NULL) {
            json_object_set_new(put, "mod_revision", field_from_number(answer->revision));
            json_object_set_new(put, "version", field_from_number(1));
            json_array_append_new(entries, put);
        }
    }
    return entries;
}

static void destroy(struct transaction *transaction)
{
    struct transactions *transactions = transaction->transactions;
    call_cancel(&transaction->call);
    TAILQ_REMOVE(&transactions->all, transaction, in_all);
    if (TAILQ_EMPTY(&transactions->all))
        ev_timer_stop(transactions->gateway->loop, &transactions->check);
    json_decref(transaction->request);
    free(transaction);
}

static void finish(struct transaction *transaction, enum transaction_outcome outcome,
                   json_t *entries)
{
    inbox_add_outcome(&transaction->transactions->gateway->inbox, transaction->id, outcome,
                      entries);
    destroy(transaction);
}

static void end_trouble(struct transactions *transactions)
{
    ev_timer_stop(transactions->gateway->loop, &transactions->trouble_expiry);
    inbox_reset_trouble(&transactions->gateway->inbox, TROUBLE_TRANSACTIONS);
}

static void fail(struct transaction *transaction, const struct call_answer *answer)
{
    struct transactions *transactions = transaction->transactions;
    struct gateway *gateway = transactions->gateway;
    bool is_refused = answer->fault == FAULT_REFUSED;
    timer_restart(gateway->loop, &transactions->pause, is_refused ? PAUSE_REFUSED_S : PAUSE_S);
    if (is_refused) {
        buffer_printf(inbox_reset_trouble(&gateway->inbox, TROUBLE_TRANSACTIONS),
                      "etcd refuses to write under %s/: %s", gateway->config->coordinator_prefix,
                      answer->problem);
        timer_restart(gateway->loop, &transactions->trouble_expiry, TROUBLE_LASTS_S);
    }
    if (answer->was_sent)
        finish(transaction, TRANSACTION_UNKNOWN, NULL);
}

static void on_answer(struct gateway_call *call, const struct call_answer *answer)
{
    struct transaction *transaction = CONTAINER_OF(call, struct transaction, call);
    struct transactions *transactions = transaction->transactions;
    if (answer->fault != FAULT_NONE) {
        fail(transaction, answer);
        return;
    }
    end_trouble(transactions);
    transactions->answered_at = ev_now(transactions->gateway->loop);
    gateway_note_revision(transactions->gateway, answer->revision);
    transactions->watch->outcome_revision = transactions->gateway->revision;
    bool is_done = json_is_true(json_object_get(answer->json, "succeeded"));
    finish(transaction, is_done ? TRANSACTION_DONE : TRANSACTION_CONFLICT,
           entries_after(transaction->request, answer, is_done));
}

static bool may_send(const struct transactions *transactions)
{
    return transactions->watch->has_snapshot && !ev_is_active(&transactions->pause);
}

static void send_now(struct transaction *transaction)
{
    call_start(&transaction->call, members_chosen(transaction->transactions->gateway->members),
               "kv/txn", json_incref(transaction->request), TIMEOUT_MS);
}

void transactions_send(struct transactions *transactions)
{
    struct transaction *each;
    TAILQ_FOREACH (each, &transactions->all, in_all) {
        if (may_send(transactions) && !call_is_under_way(&each->call))
            send_now(each);
    }
}

void transactions_take_news(struct transactions *transactions, struct probe_news news)
{
    for (struct transaction *each = TAILQ_FIRST(&transactions->all), *next; each != NULL;
         each = next) {
        next = TAILQ_NEXT(each, in_all);
        /* In another store, a revision could be the same by chance. */
        if (news.is_other_store ||
            (call_is_under_way(&each->call) && (news.has_moved || news.has_new_leader)))
            finish(each, TRANSACTION_UNKNOWN, NULL);
    }
}

static void on_check(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct transactions *transactions = CONTAINER_OF(timer, struct transactions, check);
    timer_restart(loop, timer, CHECK_INTERVAL_S);
    for (struct transaction *each = TAILQ_FIRST(&transactions->all), *next; each != NULL;
         each = next) {
        next = TAILQ_NEXT(each, in_all);
        if (!call_is_under_way(&each->call) && ++each->checks_waited >= WAITING_CHECKS_MAX)
            finish(each, TRANSACTION_UNKNOWN, NULL);
    }
    members_check(transactions->gateway->members);
}

static void on_pause_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    members_check(CONTAINER_OF(timer, struct transactions, pause)->gateway->members);
}

static void on_trouble_expiry(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    end_trouble(CONTAINER_OF(timer, struct transactions, trouble_expiry));
}

static bool only_reads(const struct coordinator_write *writes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (writes[i].deletes || writes[i].value.data != NULL)
            return false;
    return true;
}

void transactions_add(struct transactions *transactions, uint64_t id,
                      const struct coordinator_write *writes, size_t count)
{
    struct gateway *gateway = transactions->gateway;
    struct transaction *transaction = memory_allocate(sizeof *transaction);
    *transaction = (struct transaction){
        transactions, id, request_for(gateway->config->coordinator_prefix, writes, count),
        .call.report = on_answer};
    TAILQ_INSERT_TAIL(&transactions->all, transaction, in_all);
    bool has_just_answered = fabs(ev_time() - transactions->answered_at) < ANSWER_LASTS_S;
    /* An unanswered read leaves nothing in doubt, so it is its own probe. */
    if ((has_just_answered || only_reads(writes, count)) && may_send(transactions))
        send_now(transaction);
    else
        members_check(gateway->members);
    if (!ev_is_active(&transactions->check))
        timer_restart(gateway->loop, &transactions->check, FIRST_CHECK_S);
}

void transactions_init(struct transactions *transactions, struct gateway *gateway,
                       struct watch *watch)
{
    *transactions = (struct transactions){.gateway = gateway, .watch = watch};
    TAILQ_INIT(&transactions->all);
    ev_init(&transactions->check, on_check);
    ev_init(&transactions->pause, on_pause_over);
    ev_init(&transactions->trouble_expiry, on_trouble_expiry);
}

void transactions_free(struct transactions *transactions)
{
    for (struct transaction *each = TAILQ_FIRST(&transactions->all), *next; each != NULL;
         each = next) {
        next = TAILQ_NEXT(each, in_all);
        destroy(each);
    }
    ev_timer_stop(transactions->gateway->loop, &transactions->pause);
    ev_timer_stop(transactions->gateway->loop, &transactions->trouble_expiry);
}
