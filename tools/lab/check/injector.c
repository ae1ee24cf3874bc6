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

struct injector {
    struct harness *harness;
    const struct options *options;
    FILE *progress;
    int64_t began_ms;
    char primary[16];
    char replica[16];
    int64_t hold_ms;
};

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
    fprintf(injector->progress, "  %5.1fs of %s  %s\n",
            (double)(monotonic_ms() - injector->began_ms) / 1000,
            duration_format(injector->options->duration_ms).text, text);
}

/* A refused order is part of the run: the progress shows it, and the run goes on. */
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
    struct buffer events = {0};
    if (!harness_order(injector->harness, words, count, &events, failure))
        buffer_printf(&events, "%s was not carried out: %s", order[0], failure->text);
    report(injector, text_of(&events));
    buffer_free(&events);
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

static bool run_slot(struct injector *injector, const struct fault *fault, struct rng *rng,
                     struct failure *failure)
{
    if (!await_primary(injector->harness, failure))
        return false;
    choose_nodes(injector, rng_between(rng, 1, (int)injector->options->replicas));
    injector->hold_ms = rng_between(rng, 700, 1300);
    for (size_t i = 0; i < ORDERS_MAX && fault->orders[i][0] != NULL; i++)
        if (!give_order(injector, fault->orders[i], failure))
            return false;
    return true;
}

bool injector_run(struct harness *harness, const struct options *options, FILE *progress,
                  struct failure *failure)
{
    struct injector injector = {
        .harness = harness, .options = options, .progress = progress, .began_ms = monotonic_ms()};
    struct rng rng = rng_seeded(options->seed, 0);
    /* Drawn without replacement, so that each kind comes once before any comes again. */
    const struct fault *shuffled[COUNT_OF(faults)];
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        shuffled[i] = &faults[i];
    for (int64_t slot = 0; slot * SLOT_MS + CALM_MS < options->duration_ms; slot++) {
        int top = (int)(slot % (int64_t)COUNT_OF(shuffled));
        int drawn = rng_between(&rng, top, (int)COUNT_OF(shuffled) - 1);
        const struct fault *fault = shuffled[drawn];
        shuffled[drawn] = shuffled[top];
        shuffled[top] = fault;
        sleep_until_us((injector.began_ms + slot * SLOT_MS + CALM_MS) * 1000);
        if (!run_slot(&injector, fault, &rng, failure))
            return false;
    }
    sleep_until_us((injector.began_ms + options->duration_ms) * 1000);
    return await_primary(harness, failure) &&
           harness_order(harness, (const char *[]){"sync"}, 1, NULL, failure);
}
