#include "tools/lab/check/injector.h"

#include "proto/memory.h"
#include "tools/common/duration.h"
#include "tools/common/text.h"
#include "tools/lab/cluster/order.h"
#include "tools/lab/cluster/status.h"

enum {
    SLOT_MS = 2700, /* so that without etcd the default duration has each fault once */
    CALM_MS = 500,
    ELECTION_TIMEOUT_MS = 60000,
    USUAL_FAILOVER_MS = 1000,
    MOVED_SLOTS_MAX = 2000
};

/* What the placeholders of one fault stand for. */
struct cast {
    json_t *words;
    int64_t hold_ms;
    int64_t blink_ms;
};

static bool has_primary(const struct harness *harness)
{
    const json_t *shards = json_object_get(harness->status, "shards");
    for (size_t i = 0; i < json_array_size(shards); i++)
        if (*status_text(json_array_get(shards, i), "primary") == '\0')
            return false;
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

static bool give_order(struct injector *injector, const struct cast *cast, char *order,
                       struct failure *failure)
{
    const char *words[ORDER_WORDS_MAX] = {""};
    size_t count = 0;
    for (char *word, *rest; (word = strtok_r(count == 0 ? order : NULL, " ", &rest)) != NULL;) {
        const char *meaning = status_text(cast->words, word);
        words[count++] = *meaning != '\0' ? meaning : word;
    }
    if (strcmp(words[0], "hold") != 0 && strcmp(words[0], "blink") != 0) {
        injector_order(injector, words, count);
        return true;
    }
    sleep_ms(strcmp(words[0], "hold") == 0 ? cast->hold_ms : cast->blink_ms);
    return injector->options->no_failover || injector->options->etcd ||
           await_primary(injector->harness, failure);
}

static void assign(struct cast *cast, const char *placeholder, const char *word)
{
    json_object_set_new(cast->words, placeholder, json_string(word));
}

static const json_t *draw_item(struct injector *injector, const json_t *list)
{
    return json_array_get(list,
                          (size_t)rng_between(&injector->rng, 0, (int)json_array_size(list) - 1));
}

static bool has_slots(const json_t *shard)
{
    return json_array_size(json_object_get(shard, "slots")) > 0;
}

/* Returns the shard that the fault is to hit: one with slots, if there is such a one. */
static const json_t *cast_shards(struct injector *injector, struct cast *cast, const json_t *shards)
{
    size_t count = json_array_size(shards);
    size_t index = (size_t)rng_between(&injector->rng, 0, (int)count - 1);
    for (size_t i = 0; i < count && !has_slots(json_array_get(shards, index)); i++)
        index = (index + 1) % count;
    size_t other = index + (size_t)rng_between(&injector->rng, 1, (int)count - 1);
    const json_t *source = json_array_get(shards, index);
    const json_t *target = json_array_get(shards, other < count ? other : other - count);
    const json_t *range = draw_item(injector, json_object_get(source, "slots"));
    int first = (int)json_integer_value(json_array_get(range, 0));
    int last = (int)json_integer_value(json_array_get(range, 1));
    int longest = last - first < MOVED_SLOTS_MAX ? last - first : MOVED_SLOTS_MAX;
    assign(cast, "T", status_text(target, "name"));
    assign(cast, "U", status_text(target, "primary"));
    json_object_set_new(cast->words, "FIRST", json_sprintf("%d", first));
    json_object_set_new(
        cast->words, "LAST",
        json_sprintf("%d", first + rng_between(&injector->rng, longest / 2, longest)));
    return source;
}

static void cast_nodes(struct injector *injector, struct cast *cast, const json_t *shard)
{
    const json_t *nodes = json_object_get(injector->harness->status, "nodes");
    const char *primary = status_text(shard, "primary");
    int replica_number = rng_between(&injector->rng, 1, (int)injector->options->replicas);
    assign(cast, "P", primary);
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        if (strcmp(status_text(node, "shard"), status_text(shard, "name")) == 0 &&
            strcmp(status_text(node, "name"), primary) != 0 && --replica_number == 0)
            assign(cast, "R", status_text(node, "name"));
    }
}

static struct cast draw_cast(struct injector *injector)
{
    const json_t *status = injector->harness->status;
    const json_t *shards = json_object_get(status, "shards");
    struct cast cast = {.words = json_object()};
    cast_nodes(injector, &cast,
               json_array_size(shards) > 0 ? cast_shards(injector, &cast, shards) : status);
    if (!injector->options->etcd) {
        cast.hold_ms = rng_between(&injector->rng, 700, 1300);
        return cast;
    }
    const char *setting = options_setting(injector->options, "failover-after-ms");
    int64_t failover_ms = setting != NULL ? strtol(setting, NULL, 10) : USUAL_FAILOVER_MS;
    assign(&cast, "E", status_text(draw_item(injector, json_object_get(status, "etcd")), "name"));
    cast.hold_ms = failover_ms * rng_between(&injector->rng, 30, 220) / 100;
    cast.blink_ms = rng_between(&injector->rng, 0, 600);
    return cast;
}

struct injector injector_new(struct harness *harness, const struct options *options, FILE *progress)
{
    struct injector injector = {.harness = harness,
                                .options = options,
                                .progress = progress,
                                .began_ms = monotonic_ms(),
                                .rng = rng_seeded(options->seed, 0)};
    injector.kind_count = repertoire_for(options, injector.shuffled);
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
static const char *draw_fault(struct injector *injector)
{
    int top = (int)(injector->drawn_count++ % injector->kind_count);
    int drawn = rng_between(&injector->rng, top, (int)injector->kind_count - 1);
    const char *fault = injector->shuffled[drawn];
    injector->shuffled[drawn] = injector->shuffled[top];
    injector->shuffled[top] = fault;
    return fault;
}

static bool await_calm(struct harness *harness, struct failure *failure)
{
    return await_primary(harness, failure) &&
           harness_order(harness, (const char *[]){"sync"}, 1, NULL, failure);
}

bool injector_cause_next(struct injector *injector, struct failure *failure)
{
    if (!await_primary(injector->harness, failure))
        return false;
    char *orders = memory_copy_text(slice_of(draw_fault(injector)));
    struct cast cast = draw_cast(injector);
    bool ran = true;
    for (char *rest = orders, *order; ran && (order = strsep(&rest, ";")) != NULL;)
        ran = give_order(injector, &cast, order, failure);
    json_decref(cast.words);
    free(orders);
    return ran;
}

/* Without etcd each fault has a slot of time, so that every server meets it at the same moment. */
static bool await_next_fault(const struct injector *injector)
{
    const struct options *options = injector->options;
    int64_t drawn_count = (int64_t)injector->drawn_count;
    bool is_scheduled = !options->etcd && options->fault_count == 0;
    int64_t due_ms =
        CALM_MS + (is_scheduled ? drawn_count * SLOT_MS : monotonic_ms() - injector->began_ms);
    bool is_wanted = options->fault_count > 0 ? drawn_count < options->fault_count
                                              : due_ms < options->duration_ms;
    if (!is_wanted && options->fault_count == 0)
        due_ms = options->duration_ms;
    sleep_until_us((injector->began_ms + due_ms) * 1000);
    return is_wanted;
}

bool injector_run(struct harness *harness, const struct options *options, FILE *progress,
                  struct failure *failure)
{
    struct injector injector = injector_new(harness, options, progress);
    injector.length_ms = options->fault_count > 0 ? 0 : options->duration_ms;
    while (await_next_fault(&injector))
        if (!injector_cause_next(&injector, failure) ||
            (options->etcd && !await_calm(harness, failure)))
            return false;
    return await_calm(harness, failure);
}
