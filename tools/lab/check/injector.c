#include "tools/lab/check/injector.h"

#include "tools/common/duration.h"
#include "tools/common/text.h"
#include "tools/lab/base/rng.h"
#include "tools/lab/cluster/status.h"

enum {
    SLOT_MS = 2700, /* so that the default duration has each fault once */
    CALM_MS = 500,
    ORDERS_MAX = 5,
    ELECTION_TIMEOUT_MS = 60000
};

/* In an order, R is a replica and P the primary, as at the start of the slot. "hold" lets the
 * fault act for about a second. */
static const struct fault {
    const char *orders[ORDERS_MAX][3];
} faults[] = {
    {{{"lag", "R", "300ms"}, {"hold"}, {"heal"}}},
    {{{"partition", "R"}, {"hold"}, {"heal"}}},
    {{{"cut", "R"}, {"hold"}, {"heal"}}},
    {{{"pause", "R"}, {"hold"}, {"resume", "R"}}},
    {{{"skew", "R", "-5s"}, {"lag", "R", "300ms"}, {"hold"}, {"heal"}, {"skew", "R", "0"}}},
    {{{"skew", "R", "5s"}, {"hold"}, {"skew", "R", "0"}}},
    {{{"kill", "R"}, {"hold"}, {"restart", "R"}}},
    {{{"kill", "P"}, {"hold"}, {"restart", "P"}}},
    {{{"lag", "P", "300ms"}, {"hold"}, {"kill", "P"}, {"heal"}, {"restart", "P"}}},
    {{{"restart", "P"}, {"hold"}}},
    {{{"failover"}, {"hold"}}},
};

_Static_assert(COUNT_OF(faults) == FAULT_KINDS, "injector.h must count the faults");

static bool has_primary(const struct harness *harness)
{
    return *status_text(harness->status, "primary") != '\0';
}

static bool await_primary(struct harness *harness, struct failure *failure)
{
    int64_t deadline_ms = monotonic_ms() + ELECTION_TIMEOUT_MS;
    while (harness_refresh(harness, failure)) {
        if (has_primary(harness))
            return true;
        if (monotonic_ms() > deadline_ms)
            return FAIL(failure, "no replica became the primary");
        sleep_ms(50);
    }
    return false;
}

static void report(const struct injector *injector, const char *text)
{
    fprintf(injector->progress, "  %5.1fs%s%s  %s\n",
            (double)(monotonic_ms() - injector->began_ms) / 1000,
            injector->length_ms > 0 ? " of " : "",
            injector->length_ms > 0 ? duration_format(injector->length_ms).text : "", text);
}

void injector_order(struct injector *injector, const char *const *words, size_t count)
{
    struct buffer events = {0};
    struct failure failure;
    if (!harness_order(injector->harness, words, count, &events, &failure))
        buffer_printf(&events, "%s was not carried out: %s", words[0], failure.text);
    report(injector, text_of(&events));
    buffer_free(&events);
}

static bool give_order(struct injector *injector, const char *const order[3],
                       struct failure *failure)
{
    if (strcmp(order[0], "hold") == 0) {
        sleep_ms(injector->hold_ms);
        return injector->options->no_failover || await_primary(injector->harness, failure);
    }
    const char *words[3] = {order[0], order[1], order[2]};
    size_t count = 1 + (order[1] != NULL) + (order[2] != NULL);
    if (order[1] != NULL)
        words[1] = order[1][0] == 'P' ? injector->primary : injector->replica;
    injector_order(injector, words, count);
    return true;
}

static void choose_nodes(struct injector *injector, int replica_number)
{
    const json_t *status = injector->harness->status;
    const json_t *nodes = json_object_get(status, "nodes");
    snprintf(injector->primary, sizeof injector->primary, "%s", status_text(status, "primary"));
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const char *name = status_text(json_array_get(nodes, i), "name");
        if (strcmp(name, injector->primary) != 0 && --replica_number == 0)
            snprintf(injector->replica, sizeof injector->replica, "%s", name);
    }
}

struct injector injector_new(struct harness *harness, const struct options *options, FILE *progress)
{
    struct injector injector = {.harness = harness,
                                .options = options,
                                .progress = progress,
                                .began_ms = monotonic_ms(),
                                .rng = rng_seeded(options->seed, 0)};
    for (int i = 0; i < FAULT_KINDS; i++)
        injector.shuffled[i] = i;
    return injector;
}

bool injector_lag_primaries(struct injector *injector, const char *length, struct failure *failure)
{
    if (!await_primary(injector->harness, failure))
        return false;
    size_t shard_count = json_array_size(json_object_get(injector->harness->status, "shards"));
    for (size_t shard = 0; shard == 0 || shard < shard_count; shard++) {
        char name[16];
        snprintf(name, sizeof name, "primary:%s", shard_name(shard));
        injector_order(injector, (const char *[]){"lag", name, length}, 3);
    }
    return true;
}

/* Without replacement, so that each kind comes once before any comes again. */
static const struct fault *draw_fault(struct injector *injector)
{
    int top = (int)(injector->drawn_count++ % FAULT_KINDS);
    int drawn = rng_between(&injector->rng, top, FAULT_KINDS - 1);
    int kind = injector->shuffled[drawn];
    injector->shuffled[drawn] = injector->shuffled[top];
    injector->shuffled[top] = kind;
    return &faults[kind];
}

bool injector_cause_next(struct injector *injector, struct failure *failure)
{
    const struct fault *fault = draw_fault(injector);
    if (!await_primary(injector->harness, failure))
        return false;
    choose_nodes(injector, rng_between(&injector->rng, 1, (int)injector->options->replicas));
    injector->hold_ms = rng_between(&injector->rng, 700, 1300);
    for (size_t i = 0; i < ORDERS_MAX && fault->orders[i][0] != NULL; i++)
        if (!give_order(injector, fault->orders[i], failure))
            return false;
    return true;
}

bool injector_run(struct harness *harness, const struct options *options, FILE *progress,
                  struct failure *failure)
{
    struct injector injector = injector_new(harness, options, progress);
    injector.length_ms = options->duration_ms;
    for (int64_t slot = 0; slot * SLOT_MS + CALM_MS < options->duration_ms; slot++) {
        sleep_until_us((injector.began_ms + slot * SLOT_MS + CALM_MS) * 1000);
        if (!injector_cause_next(&injector, failure))
            return false;
    }
    sleep_until_us((injector.began_ms + options->duration_ms) * 1000);
    return await_primary(harness, failure) &&
           harness_order(harness, (const char *[]){"sync"}, 1, NULL, failure);
}
