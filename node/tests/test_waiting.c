/* The order in which timed waits end. */
#include "node/clients/client/waiting.h"
#include "node/tests/fixture.h"
#include "proto/memory.h"

enum {
    WAITER_COUNT = 1000,
    TIMEOUT_MS_MAX = 50,
};

struct waiter {
    struct client client;
    struct wait wait;
    int64_t timeout_ms;
    size_t ended_as; /* 1 for the first to time out */
};

static size_t timed_out_count;

static void note_timeout(struct wait *wait, struct client *client)
{
    struct waiter *waiter = CONTAINER_OF(wait, struct waiter, wait);
    assert_int_equal(client->clients->state->now_us, waiter->timeout_ms * 1000);
    waiter->ended_as = ++timed_out_count;
}

static void waits_time_out_by_deadline_and_then_by_arrival(void **state)
{
    struct fixture *fixture = *state;
    struct waiter *waiters = memory_zeroed(WAITER_COUNT, sizeof *waiters);
    fixture->engine->state.now_us = 0;
    for (struct waiter *each = waiters; each < waiters + WAITER_COUNT; each++) {
        client_init(&each->client, &fixture->engine->clients, "", "");
        each->wait.on_timeout = note_timeout;
        each->timeout_ms = 1 + (int64_t)random_below(&fixture->store->random, TIMEOUT_MS_MAX);
        wait_begin(&each->client, &each->wait, each->timeout_ms);
    }
    for (size_t i = 0; i < WAITER_COUNT; i += 3)
        wait_cancel(&waiters[i].client);
    while (fixture->engine->state.now_us != INT64_MAX)
        fixture->engine->state.now_us = wait_run_timeouts(&fixture->engine->clients);

    size_t rank = 0;
    for (int64_t timeout_ms = 1; timeout_ms <= TIMEOUT_MS_MAX; timeout_ms++) {
        for (size_t i = 0; i < WAITER_COUNT; i++) {
            if (waiters[i].timeout_ms == timeout_ms)
                assert_int_equal(waiters[i].ended_as, i % 3 == 0 ? 0 : ++rank);
        }
    }
    for (size_t i = 0; i < WAITER_COUNT; i++)
        engine_release_client(fixture->engine, &waiters[i].client);
    free(waiters);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(waits_time_out_by_deadline_and_then_by_arrival),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
