/* Pauses that reached latency-monitor-threshold, by the kind of event that caused them. */
#pragma once

#include "node/clients/client/client.h"
#include "node/clients/diagnostics/durations.h"
#include "node/types/call/call.h"

enum {
    LATENCY_HISTORY = 160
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
    struct buffer series;                      /* struct latency_series */
    struct durations *durations[COMMANDS_MAX]; /* by id; NULL until the command is timed */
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
void latency_count_call(struct latency *latency, size_t command_id, int64_t duration_ns,
                        unsigned weight);
void latency_forget_calls(struct latency *latency);

void latency_add(struct latency *latency, const char *event, int64_t duration_ms);

/* The event is a literal with Redis's name for it: "command", "expire-cycle", "eviction-cycle". */
static inline void latency_note(struct latency *latency, const char *event, int64_t duration_us)
{
    int64_t threshold_ms = latency->clients->config->latency_monitor_threshold_ms;
    if (threshold_ms > 0 && duration_us / 1000 >= threshold_ms)
        latency_add(latency, event, duration_us / 1000);
}
