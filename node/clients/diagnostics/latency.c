#include "node/clients/diagnostics/latency.h"

#include "proto/memory.h"

struct latency *latency_create(const struct clients *clients)
{
    struct latency *latency = memory_zeroed(1, sizeof *latency);
    latency->clients = clients;
    return latency;
}

void latency_destroy(struct latency *latency)
{
    latency_forget_calls(latency);
    buffer_free(&latency->series);
    free(latency);
}

void latency_count_call(struct latency *latency, size_t command_id, int64_t duration_ns,
                        unsigned weight)
{
    if (latency->durations[command_id] == NULL)
        latency->durations[command_id] = memory_zeroed(1, sizeof(struct durations));
    durations_add(latency->durations[command_id], duration_ns, weight);
}

void latency_forget_calls(struct latency *latency)
{
    for (size_t i = 0; i < COMMANDS_MAX; i++) {
        free(latency->durations[i]);
        latency->durations[i] = NULL;
    }
}

struct latency_series *latency_find(const struct latency *latency, struct slice event)
{
    for (size_t i = 0; i < latency_series_count(latency); i++)
        if (slice_is(event, latency_all_series(latency)[i].event))
            return &latency_all_series(latency)[i];
    return NULL;
}

void latency_forget(struct latency *latency, struct slice event)
{
    struct latency_series *series = latency_find(latency, event);
    if (series == NULL)
        return;
    latency->series.len -= sizeof *series;
    *series = latency_all_series(latency)[latency_series_count(latency)];
}

static struct latency_series *series_of(struct latency *latency, const char *event)
{
    struct latency_series *series = latency_find(latency, slice_of(event));
    if (series != NULL)
        return series;
    series = BUFFER_PUSH(&latency->series, struct latency_series);
    *series = (struct latency_series){.event = event};
    return series;
}

void latency_add(struct latency *latency, const char *event, int64_t duration_ms)
{
    struct latency_series *series = series_of(latency, event);
    int64_t now_seconds = latency->clients->state->wall_us / 1000000;
    if (duration_ms > series->worst_ms)
        series->worst_ms = duration_ms;
    if (series->count == 0 || series->samples[series->count - 1].time_seconds != now_seconds) {
        if (series->count == LATENCY_HISTORY)
            memmove(series->samples, series->samples + 1,
                    --series->count * sizeof series->samples[0]);
        series->samples[series->count++] = (struct latency_sample){now_seconds, 0};
    }
    struct latency_sample *latest = &series->samples[series->count - 1];
    if (duration_ms > latest->duration_ms)
        latest->duration_ms = duration_ms;
}
