#include "node/tests/sim/coordination/etcd_model.h"

#include "proto/memory.h"

#include <sys/param.h>

#define TIMEOUT_US (300 * US_PER_MS)
#define LATE_US (2 * US_PER_SECOND)

enum {
    WRITES_MAX = 4
};

struct etcd_transaction {
    struct etcd_session *session;
    uint64_t serial;
    uint64_t id;
    struct etcd_value writes[WRITES_MAX]; /* with the revisions to compare */
    bool deletes[WRITES_MAX];
    size_t count;
    int64_t lands_at_us; /* NEVER if it is lost, or has landed */
    int64_t ends_at_us;  /* for its sender; NEVER once it has */
    bool is_answered;
    enum transaction_outcome outcome;
    struct etcd_value found[WRITES_MAX];
    size_t found_count;
};

#define VALUES(buffer) BUFFER_ITEMS(buffer, struct etcd_value)
#define VALUE_COUNT(buffer) BUFFER_COUNT(buffer, struct etcd_value)

/* The store */

const struct etcd_value *etcd_get(const struct etcd_model *model, const char *key)
{
    for (size_t i = 0; i < VALUE_COUNT(&model->values); i++) {
        if (strcmp(VALUES(&model->values)[i].key, key) == 0)
            return &VALUES(&model->values)[i];
    }
    return NULL;
}

static void apply(struct etcd_model *model, struct etcd_value change)
{
    struct etcd_value *old = (struct etcd_value *)etcd_get(model, change.key);
    if (old != NULL) {
        *old = VALUES(&model->values)[VALUE_COUNT(&model->values) - 1];
        model->values.len -= sizeof *old;
    }
    if (change.value != NULL)
        *BUFFER_PUSH(&model->values, struct etcd_value) = change;
}

static struct etcd_value write_key(struct etcd_model *model, const char *key, const char *value)
{
    struct etcd_value change = {memory_copy_text(slice_of(key)),
                                value != NULL ? memory_copy_text(slice_of(value)) : NULL,
                                model->revision, model->sim->now_us};
    *BUFFER_PUSH(&model->changes, struct etcd_value) = change;
    apply(model, change);
    return change;
}

void etcd_put(struct etcd_model *model, const char *key, const char *value)
{
    model->revision++;
    write_key(model, key, value);
}

void etcd_compact(struct etcd_model *model)
{
    model->compacted_count = VALUE_COUNT(&model->changes);
}

void etcd_restore(struct etcd_model *model, int64_t revision)
{
    model->values.len = 0;
    model->revision = revision;
    for (size_t i = 0; i < VALUE_COUNT(&model->changes); i++) {
        struct etcd_value *change = &VALUES(&model->changes)[i];
        if (change->revision <= revision)
            apply(model, *change);
        else
            change->revision = INT64_MAX;
    }
    etcd_compact(model);
    for (int i = 0; i < MACHINES_MAX; i++) {
        model->sessions[i].needs_snapshot = true;
        model->sessions[i].snapshot_arrives_at_us = NEVER;
    }
}

void etcd_set_routes(struct etcd_model *model, struct etcd_route route)
{
    for (int i = 0; i < MACHINES_MAX; i++)
        model->sessions[i].route = route;
}

/* Transactions */

static struct etcd_transaction *transactions_of(const struct etcd_model *model)
{
    return BUFFER_ITEMS(&model->transactions, struct etcd_transaction);
}

static size_t transaction_count(const struct etcd_model *model)
{
    return BUFFER_COUNT(&model->transactions, struct etcd_transaction);
}

static void draw_fate(struct etcd_transaction *transaction)
{
    struct sim *sim = transaction->session->model->sim;
    const struct etcd_route *route = &transaction->session->route;
    transaction->lands_at_us = sim->now_us + route->delay_us;
    transaction->ends_at_us = transaction->lands_at_us + route->delay_us;
    transaction->is_answered = !route->is_cut && sim_below(sim, 100) >= route->flaky_percent;
    if (transaction->is_answered)
        return;
    transaction->ends_at_us = sim->now_us + sim_below(sim, TIMEOUT_US);
    int64_t fate = sim_below(sim, 4);
    if (route->is_cut || fate == 0)
        transaction->lands_at_us = NEVER;
    else if (fate > 1)
        transaction->lands_at_us =
            transaction->ends_at_us + sim_below(sim, LATE_US >> sim_below(sim, 5));
}

static struct etcd_transaction transaction_of(struct etcd_session *session, uint64_t id,
                                              const struct coordinator_write *writes, size_t count)
{
    struct etcd_transaction transaction = {session, session->serial, id, .count = count};
    if (count > WRITES_MAX)
        abort();
    for (size_t i = 0; i < count; i++) {
        transaction.writes[i] = (struct etcd_value){
            memory_copy_text(writes[i].key),
            writes[i].value.data != NULL ? memory_copy_text(writes[i].value) : NULL,
            .revision = writes[i].revision};
        transaction.deletes[i] = writes[i].deletes;
    }
    return transaction;
}

static void transact(void *context, uint64_t id, const struct coordinator_write *writes,
                     size_t count)
{
    struct etcd_session *session = context;
    struct etcd_transaction transaction = transaction_of(session, id, writes, count);
    draw_fate(&transaction);
    *BUFFER_PUSH(&session->model->transactions, struct etcd_transaction) = transaction;
}

static void land(struct etcd_model *model, struct etcd_transaction *transaction)
{
    bool matches = true;
    bool writes = false;
    for (size_t i = 0; i < transaction->count; i++) {
        const struct etcd_value *value = etcd_get(model, transaction->writes[i].key);
        matches &= transaction->writes[i].revision == ANY_REVISION ||
                   transaction->writes[i].revision == (value != NULL ? value->revision : 0);
        writes |= transaction->writes[i].value != NULL || transaction->deletes[i];
    }
    model->revision += matches && writes;
    for (size_t i = 0; i < transaction->count; i++) {
        const struct etcd_value *write = &transaction->writes[i];
        if (matches && (write->value != NULL || transaction->deletes[i])) {
            struct etcd_value change =
                write_key(model, write->key, transaction->deletes[i] ? NULL : write->value);
            if (model->on_write != NULL)
                model->on_write(model->context, &change, transaction->session->machine);
        }
        const struct etcd_value *value = etcd_get(model, write->key);
        if (value != NULL)
            transaction->found[transaction->found_count++] = *value;
    }
    transaction->outcome = matches ? TRANSACTION_DONE : TRANSACTION_CONFLICT;
    transaction->lands_at_us = NEVER;
}

static void free_writes(struct etcd_transaction *transaction)
{
    for (size_t i = 0; i < transaction->count; i++) {
        free(transaction->writes[i].key);
        free(transaction->writes[i].value);
    }
}

enum transaction_outcome etcd_transact(struct etcd_model *model,
                                       const struct coordinator_write *writes, size_t count)
{
    struct etcd_session nobody = {.model = model};
    struct etcd_transaction transaction = transaction_of(&nobody, 0, writes, count);
    land(model, &transaction);
    free_writes(&transaction);
    return transaction.outcome;
}

void etcd_tick(struct etcd_model *model)
{
    size_t kept = 0;
    for (size_t i = 0; i < transaction_count(model); i++) {
        struct etcd_transaction *transaction = &transactions_of(model)[i];
        if (transaction->lands_at_us <= model->sim->now_us)
            land(model, transaction);
        bool is_awaited =
            transaction->ends_at_us != NEVER && transaction->serial == transaction->session->serial;
        if (transaction->lands_at_us != NEVER || is_awaited)
            transactions_of(model)[kept++] = *transaction;
        else
            free_writes(transaction);
    }
    model->transactions.len = kept * sizeof(struct etcd_transaction);
}

/* What a process is told */

static struct buffer entries_of(const struct etcd_value *values, size_t count)
{
    struct buffer entries = {0};
    for (size_t i = 0; i < count; i++)
        *BUFFER_PUSH(&entries, struct coordinator_entry) = (struct coordinator_entry){
            slice_of(values[i].key), slice_of(values[i].value != NULL ? values[i].value : ""),
            values[i].revision, values[i].value == NULL};
    return entries;
}

#define ENTRIES(buffer) \
    BUFFER_ITEMS(buffer, struct coordinator_entry), BUFFER_COUNT(buffer, struct coordinator_entry)

static void tell_outcomes(struct etcd_session *session)
{
    struct etcd_model *model = session->model;
    for (size_t i = 0; i < transaction_count(model); i++) {
        struct etcd_transaction *transaction = &transactions_of(model)[i];
        if (transaction->session != session || transaction->serial != session->serial ||
            transaction->ends_at_us > model->sim->now_us ||
            (transaction->is_answered && transaction->lands_at_us != NEVER))
            continue;
        transaction->ends_at_us = NEVER;
        bool is_known = transaction->is_answered && !session->route.is_cut;
        struct buffer entries =
            entries_of(transaction->found, is_known ? transaction->found_count : 0);
        session->listener.on_outcome(session->listener.context, transaction->id,
                                     is_known ? transaction->outcome : TRANSACTION_UNKNOWN,
                                     ENTRIES(&entries));
        session->machine->process->woken = true;
        buffer_free(&entries);
    }
}

/* It is read at one moment and arrives at another, so outcomes can overtake it. */
static void tell_snapshot(struct etcd_session *session)
{
    struct etcd_model *model = session->model;
    if (session->snapshot_arrives_at_us == NEVER) {
        session->snapshot.len = 0;
        buffer_append(&session->snapshot, buffer_slice(&model->values));
        session->watched_counts[0] = session->watched_counts[1] = VALUE_COUNT(&model->changes);
        session->snapshot_arrives_at_us =
            model->sim->now_us + session->route.delay_us + session->route.watch_lag_us;
    }
    if (session->snapshot_arrives_at_us > model->sim->now_us)
        return;
    session->needs_snapshot = false;
    session->snapshot_arrives_at_us = NEVER;
    struct buffer entries = entries_of(VALUES(&session->snapshot), VALUE_COUNT(&session->snapshot));
    session->listener.on_snapshot(session->listener.context, ENTRIES(&entries), SLICE(SIM_HOST));
    session->machine->process->woken = true;
    buffer_free(&entries);
}

static void keep_only(struct buffer *entries, bool wants_reports)
{
    struct coordinator_entry *items = BUFFER_ITEMS(entries, struct coordinator_entry);
    size_t kept = 0;
    for (size_t i = 0; i < BUFFER_COUNT(entries, struct coordinator_entry); i++) {
        if (entry_is_report(&items[i]) == wants_reports)
            items[kept++] = items[i];
    }
    entries->len = kept * sizeof *items;
}

static void tell_changes(struct etcd_session *session, bool of_reports)
{
    const struct etcd_model *model = session->model;
    const struct etcd_route *route = &session->route;
    size_t *watched_count = &session->watched_counts[of_reports];
    int64_t until_us = model->sim->now_us - route->delay_us - route->watch_lag_us -
                       MAX(0, of_reports ? -route->report_lead_us : route->report_lead_us);
    while (*watched_count < VALUE_COUNT(&model->changes)) {
        const struct etcd_value *first = &VALUES(&model->changes)[*watched_count];
        if (first->at_us > until_us)
            return;
        size_t count = 1;
        while (*watched_count + count < VALUE_COUNT(&model->changes) &&
               first[count].revision == first->revision)
            count++;
        *watched_count += count;
        struct buffer entries = entries_of(first, count);
        keep_only(&entries, of_reports);
        if (entries.len > 0) {
            session->listener.on_changes(session->listener.context, ENTRIES(&entries));
            session->machine->process->woken = true;
        }
        buffer_free(&entries);
    }
}

static void tell_trouble(struct etcd_session *session)
{
    int64_t now_us = session->model->sim->now_us;
    if (!session->route.is_cut || session->route.hides_its_fault)
        session->cut_at_us = now_us;
    if (session->has_trouble == (now_us - session->cut_at_us > TIMEOUT_US))
        return;
    session->has_trouble = !session->has_trouble;
    session->listener.on_trouble(session->listener.context,
                                 session->has_trouble ? "etcd does not answer" : "");
    session->machine->process->woken = true;
}

static void deliver(void *context, struct machine *machine)
{
    struct etcd_model *model = context;
    struct etcd_session *session = &model->sessions[machine->index];
    if (session->listener.context == NULL)
        return;
    tell_trouble(session);
    tell_outcomes(session);
    if (session->route.is_cut)
        return;
    session->needs_snapshot |=
        MIN(session->watched_counts[0], session->watched_counts[1]) < model->compacted_count;
    if (session->needs_snapshot) {
        tell_snapshot(session);
        return;
    }
    tell_changes(session, false);
    tell_changes(session, true);
}

static void start(void *context, const struct coordinator_listener *listener)
{
    struct etcd_session *session = context;
    session->listener = *listener;
    session->cut_at_us = session->model->sim->now_us;
}

static struct coordinator connect_process(void *context, struct machine *machine)
{
    struct etcd_model *model = context;
    struct etcd_session *session = &model->sessions[machine->index];
    buffer_free(&session->snapshot);
    *session = (struct etcd_session){model,
                                     machine,
                                     session->route,
                                     session->serial + 1,
                                     .needs_snapshot = true,
                                     .snapshot_arrives_at_us = NEVER};
    return (struct coordinator){session, start, transact};
}

void etcd_attach(struct etcd_model *model, struct sim *sim)
{
    *model = (struct etcd_model){.sim = sim};
    sim->coordinator = (struct sim_coordinator){model, connect_process, deliver};
}

void etcd_free(struct etcd_model *model)
{
    for (size_t i = 0; i < VALUE_COUNT(&model->changes); i++) {
        free(VALUES(&model->changes)[i].key);
        free(VALUES(&model->changes)[i].value);
    }
    for (size_t i = 0; i < transaction_count(model); i++)
        free_writes(&transactions_of(model)[i]);
    for (int i = 0; i < MACHINES_MAX; i++)
        buffer_free(&model->sessions[i].snapshot);
    buffer_free(&model->values);
    buffer_free(&model->changes);
    buffer_free(&model->transactions);
}
