/* Pauses that reached latency-monitor-threshold, by the kind of event that caused them. */
#pragma once

#include "node/clients/client/client.h"
#include "node/types/call/call.h"

enum {
    LATENCY_HISTORY = 160,
    DURATION_BUCKETS = 32
};

/* The worst pause of one second. */
struct latency_sample {
    int64_t time_seconds;
    int64_t duration_ms;
};

struct latency_series {
    const char *event;
    int64_t worst_ms;
    size_t count;
    struct latency_sample samples[LATENCY_HISTORY]; /* oldest first */
};

struct latency {
    const struct clients *clients;
    struct buffer series; /* struct latency_series */
    /* By the id of a command. Bucket i counts its calls of up to 2^i microseconds. */
    uint64_t duration_counts[COMMANDS_MAX][DURATION_BUCKETS];
};

struct latency *latency_create(const struct clients *clients);
void latency_destroy(struct latency *latency);

static inline struct latency_series *latency_all_series(const struct latency *latency)
{
    return BUFFER_ITEMS(&latency->series, struct latency_series);
}

static inline size_t latency_series_count(const struct latency *latency)
{
    return BUFFER_COUNT(&latency->series, struct latency_series);
}

/* NULL if the event has caused no pause. */
struct latency_series *latency_find(const struct latency *latency, struct slice event);
void latency_forget(struct latency *latency, struct slice event);

/* One call that stands for so many. */
static inline void latency_count_call(struct latency *latency, size_t command_id,
                                      int64_t duration_us, unsigned weight)
{
    int bucket = duration_us <= 1 ? 0 : 64 - __builtin_clzll((uint64_t)duration_us - 1);
    latency
        ->duration_counts[command_id][bucket < DURATION_BUCKETS ? bucket : DURATION_BUCKETS - 1] +=
        weight;
}

void latency_add(struct latency *latency, const char *event, int64_t duration_ms);

/* The event is a literal with Redis's name for it: "command", "expire-cycle", "eviction-cycle". */
static inline void latency_note(struct latency *latency, const char *event, int64_t duration_us)
{
    int64_t threshold_ms = latency->clients->config->latency_monitor_threshold_ms;
    if (threshold_ms > 0 && duration_us / 1000 >= threshold_ms)
        latency_add(latency, event, duration_us / 1000);
}
