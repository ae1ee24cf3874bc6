#include "node/server/coordinator/members.h"

#include "node/server/coordinator/fields.h"
#include "node/server/coordinator/timers.h"
#include "proto/memory.h"

#include <sys/param.h>
#include <xxhash.h>

/* The interval grows with the cluster, so that etcd's load does not. */
#define PROBE_INTERVAL_MIN_S 1.0
#define PROBE_INTERVAL_PER_RECORD_S 0.016
/* How long the chosen member has before the others are asked too. */
#define HEAD_START_S 0.25
#define URGENT_HEAD_START_S 0.025
#define PATIENCE_PER_RECORD_S 0.002
#define PATIENCE_PER_ROUND_TRIP 4
#define PATIENCE_MAX_S 2.0
#define FIRST_TIMEOUT_S 1.0
#define LATER_TIMEOUT_S 3.0
#define TIMEOUT_PER_PATIENCE 3
#define RETRY_MIN_S 0.05
#define RETRY_MAX_S 0.5
/* Checking a password costs etcd about a tenth of a second. */
#define RETRY_REFUSED_S 3.0

enum {
    LOGIN_TIMEOUT_MS = 3000,
    /* One failure may be due to a pause of this process. */
    FAILURES_FOR_TROUBLE = 2,
    /* One cause can show in several ways by turns, each of which would be logged. */
    FAILURES_PER_REWORDING = 20,
};

struct member {
    struct members *members;
    char *url;
    struct gateway_call probe, login;
    ev_timer retry;
    int64_t least_revision; /* that the probe can find, unless the store has gone back */
    ev_tstamp probed_at;
    bool has_just_logged_in;
    uint64_t cluster_id; /* 0 after a failure to answer */
    unsigned failures;   /* in a row */
    enum call_fault fault;
    struct buffer problem;
};

enum search {
    SEARCH_NONE,
    SEARCH_CHOSEN,
    SEARCH_ALL
};

struct members {
    struct gateway *gateway;
    probe_news_fn *report;
    void *context;
    struct member *items;
    size_t count;
    struct member *chosen; /* NULL after it has failed */
    struct member *last_chosen;
    bool is_new_list; /* none of it has been chosen by its answer yet */
    enum search search;
    ev_timer timer; /* for the next step of the search */
    char *token;    /* all members take it */
    uint64_t cluster_id, term;
};

static struct call_target target_of(const struct member *member)
{
    const struct members *members = member->members;
    return (struct call_target){members->gateway->transfers, member->url, members->token};
}

struct call_target members_chosen(const struct members *members)
{
    return target_of(members->last_chosen);
}

static void set_token(struct members *members, const char *token)
{
    free(members->token);
    members->token = token != NULL ? memory_copy_text(slice_of(token)) : NULL;
}

/* Searching */

double gateway_patience_s(const struct gateway *gateway, double least_s)
{
    double patience_s = MAX(PATIENCE_PER_RECORD_S * (double)gateway->record_count,
                            PATIENCE_PER_ROUND_TRIP * gateway->round_trip_s);
    return MAX(least_s, MIN(patience_s, PATIENCE_MAX_S));
}

static void probe(struct member *member)
{
    if (call_is_under_way(&member->probe) || call_is_under_way(&member->login) ||
        ev_is_active(&member->retry))
        return;
    const struct gateway *gateway = member->members->gateway;
    member->least_revision = gateway->revision;
    member->probed_at = ev_time();
    double timeout_s = MAX(member->failures == 0 ? FIRST_TIMEOUT_S : LATER_TIMEOUT_S,
                           TIMEOUT_PER_PATIENCE * gateway_patience_s(gateway, 0));
    json_t *key = field_from_key(gateway->config->coordinator_prefix, SLICE(""));
    call_start(&member->probe, target_of(member), "kv/range",
               json_pack("{sosb}", "key", key, "count_only", true), (long)(1000 * timeout_s));
}

static void probe_all(struct members *members)
{
    members->search = SEARCH_ALL;
    ev_timer_stop(members->gateway->loop, &members->timer);
    for (size_t i = 0; i < members->count; i++)
        probe(&members->items[i]);
}

static void probe_chosen(struct members *members, double head_start_s)
{
    members->search = SEARCH_CHOSEN;
    timer_restart(members->gateway->loop, &members->timer, head_start_s);
    probe(members->chosen);
}

void members_check(struct members *members)
{
    double head_start_s = gateway_patience_s(members->gateway, URGENT_HEAD_START_S);
    if (members->search == SEARCH_NONE ||
        (members->search == SEARCH_CHOSEN &&
         ev_timer_remaining(members->gateway->loop, &members->timer) > head_start_s))
        probe_chosen(members, head_start_s);
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct members *members = CONTAINER_OF(timer, struct members, timer);
    if (members->search == SEARCH_NONE)
        probe_chosen(members, gateway_patience_s(members->gateway, HEAD_START_S));
    else
        probe_all(members);
}

static void on_retry(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct member *member = CONTAINER_OF(timer, struct member, retry);
    if (member->members->search == SEARCH_ALL)
        probe(member);
}

/* Failures */

static void report_if_all_fail(const struct members *members)
{
    for (size_t i = 0; i < members->count; i++)
        if (members->items[i].failures < FAILURES_FOR_TROUBLE)
            return;
    struct buffer *trouble = inbox_reset_trouble(&members->gateway->inbox, TROUBLE_MEMBERS);
    for (size_t i = 0; i < members->count; i++)
        buffer_printf(trouble, "%s %s: %s", i == 0 ? "Cannot use etcd at" : "; at",
                      members->items[i].url, members->items[i].problem.data);
}

static void fail(struct member *member, enum call_fault fault, const char *problem)
{
    struct members *members = member->members;
    if (++member->failures <= FAILURES_FOR_TROUBLE || fault != member->fault ||
        member->failures % FAILURES_PER_REWORDING == 0) {
        member->fault = fault;
        member->problem.len = 0;
        buffer_printf(&member->problem, "%s", problem);
    }
    bool waits_long = fault == FAULT_REFUSED && member->failures >= FAILURES_FOR_TROUBLE;
    timer_restart(members->gateway->loop, &member->retry,
                  waits_long ? RETRY_REFUSED_S : MIN(RETRY_MIN_S * member->failures, RETRY_MAX_S));
    if (member == members->chosen) {
        members->chosen = NULL;
        probe_all(members);
    }
    if (members->chosen == NULL)
        report_if_all_fail(members);
}

/* Nodes that used different stores would each find a primary of their own. */
static bool fail_if_strangers(struct member *member)
{
    struct members *members = member->members;
    for (size_t i = 0; i < members->count; i++) {
        struct member *other = &members->items[i];
        if (other->cluster_id == 0 || other->cluster_id == member->cluster_id)
            continue;
        struct buffer problem = {0};
        buffer_printf(&problem, "it is not of the same etcd cluster as %s", other->url);
        fail(member, FAULT_UNAVAILABLE, problem.data);
        buffer_free(&problem);
        /* The other's answer may be from before all of etcd was replaced. */
        probe_all(members);
        return true;
    }
    return false;
}

/* Answers */

static void log_in(struct member *member)
{
    const struct config *config = member->members->gateway->config;
    json_t *account = json_pack("{ssss}", "name", config->coordinator_user, "password",
                                config->coordinator_password);
    if (account != NULL)
        call_start(&member->login, target_of(member), "auth/authenticate", account,
                   LOGIN_TIMEOUT_MS);
    else
        fail(member, FAULT_REFUSED, "coordinator-user and coordinator-password must be UTF-8");
}

static void on_login(struct gateway_call *call, const struct call_answer *answer)
{
    struct member *member = CONTAINER_OF(call, struct member, login);
    const char *token = json_string_value(json_object_get(answer->json, "token"));
    if (token == NULL || strpbrk(token, "\r\n") != NULL) {
        fail(member, answer->fault,
             answer->fault != FAULT_NONE ? answer->problem : "it gave no token");
        return;
    }
    set_token(member->members, token);
    member->has_just_logged_in = true;
    probe(member);
}

static void choose(struct member *member, const struct call_answer *answer)
{
    struct members *members = member->members;
    struct gateway *gateway = members->gateway;
    struct probe_news news = {
        .revision = answer->revision,
        .has_moved = member != members->chosen || members->is_new_list,
        .has_new_leader = answer->term != members->term,
        .is_other_store = answer->revision < member->least_revision ||
                          (members->cluster_id != 0 && answer->cluster_id != members->cluster_id),
    };
    if (news.is_other_store) {
        gateway->revision = 0;
        for (size_t i = 0; i < members->count; i++)
            members->items[i].least_revision = 0;
    }
    gateway_note_revision(gateway, answer->revision);
    gateway->round_trip_s = ev_time() - member->probed_at;
    members->chosen = members->last_chosen = member;
    members->cluster_id = answer->cluster_id;
    members->term = answer->term;
    members->is_new_list = false;
    members->search = SEARCH_NONE;
    timer_restart(
        gateway->loop, &members->timer,
        MAX(PROBE_INTERVAL_MIN_S, PROBE_INTERVAL_PER_RECORD_S * (double)gateway->record_count));
    if (gateway->inbox.troubles[TROUBLE_MEMBERS].len > 0)
        inbox_reset_trouble(&gateway->inbox, TROUBLE_MEMBERS);
    members->report(members->context, news);
}

/* When a whole cluster starts, all members are slow. So the first choice counts as slow only
 * beside another's answer. */
static void shorten_first_wait(const struct member *other)
{
    struct members *members = other->members;
    struct ev_loop *loop = members->gateway->loop;
    double wait_s = MAX(HEAD_START_S, PATIENCE_PER_ROUND_TRIP * (ev_time() - other->probed_at));
    if (wait_s < ev_timer_remaining(loop, &members->timer))
        timer_restart(loop, &members->timer, wait_s);
}

static void on_probe(struct gateway_call *call, const struct call_answer *answer)
{
    struct member *member = CONTAINER_OF(call, struct member, probe);
    struct members *members = member->members;
    bool may_log_in =
        members->gateway->config->coordinator_user[0] != '\0' && !member->has_just_logged_in;
    member->has_just_logged_in = false;
    member->cluster_id = answer->cluster_id;
    bool is_wanted = members->search == SEARCH_ALL || member == members->chosen;
    if (answer->fault == FAULT_NONE) {
        if (fail_if_strangers(member))
            return;
        member->failures = 0;
        if (is_wanted)
            choose(member, answer);
        else if (members->is_new_list)
            shorten_first_wait(member);
        return;
    }
    /* Given a token from its future, a store that was restored does not answer at all. */
    if (is_wanted && (answer->fault == FAULT_LOGIN ||
                      (answer->fault == FAULT_TIMEOUT && members->search == SEARCH_ALL)))
        set_token(members, NULL);
    if (is_wanted && answer->fault == FAULT_LOGIN && may_log_in)
        log_in(member);
    else
        fail(member, answer->fault, answer->problem);
}

/* The list */

static void drop_members(struct members *members)
{
    for (size_t i = 0; i < members->count; i++) {
        struct member *member = &members->items[i];
        call_cancel(&member->probe);
        call_cancel(&member->login);
        ev_timer_stop(members->gateway->loop, &member->retry);
        buffer_free(&member->problem);
        free(member->url);
    }
    free(members->items);
    set_token(members, NULL);
}

void members_reconfigure(struct members *members)
{
    drop_members(members);
    struct buffer items = {0};
    for (const char *rest = members->gateway->config->coordinator; *rest != '\0';) {
        struct slice url = {rest, strcspn(rest, ",")};
        struct member *member = BUFFER_PUSH(&items, struct member);
        *member = (struct member){members, memory_copy_text(url), .probe.report = on_probe,
                                  .login.report = on_login};
        ev_init(&member->retry, on_retry);
        rest += url.len + (rest[url.len] == ',');
    }
    members->items = BUFFER_ITEMS(&items, struct member);
    members->count = BUFFER_COUNT(&items, struct member);
    /* Else the quickest would have to tell all nodes of every change. */
    const char *shard = members->gateway->config->shard;
    size_t first = XXH3_64bits(shard, strlen(shard)) % MAX(members->count, 1);
    members->chosen = members->last_chosen = &members->items[first];
    members->is_new_list = true;
    probe_chosen(members, FIRST_TIMEOUT_S);
    /* The others must be of the same etcd. */
    for (size_t i = 0; i < members->count; i++)
        probe(&members->items[i]);
}

struct members *members_create(struct gateway *gateway, probe_news_fn *report, void *context)
{
    struct members *members = memory_allocate(sizeof *members);
    *members = (struct members){gateway, report, .context = context};
    ev_init(&members->timer, on_timer);
    members_reconfigure(members);
    return members;
}

void members_destroy(struct members *members)
{
    drop_members(members);
    ev_timer_stop(members->gateway->loop, &members->timer);
    free(members);
}
