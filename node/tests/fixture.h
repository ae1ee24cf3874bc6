/* A node without sockets, on a clock that the test moves. */
#pragma once

#include "node/engine/commands/dispatch.h"
#include "node/engine/lifecycle.h"
#include "node/tests/sim/disk.h"

#include <setjmp.h>

#include <cmocka.h>

enum {
    FIXTURE_START_MS = 1000000
};

struct fixture {
    struct config config;
    struct store *store; /* set its now_ms and expiry_rule at will */
    struct engine *engine;
    struct log log;
    struct buffer logged;
    struct random random;
    struct sim_disk disk;
    int64_t now_us; /* what the engine finds when it next reads the clocks */
    struct client client;
    struct client other;
    struct buffer text;
};

/* A cmocka fixture whose state is a struct fixture. */
int fixture_set_up(void **state);
int fixture_tear_down(void **state);
#define FIXTURE_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, fixture_tear_down)

/* The host, whose functions a test may replace. Its context is the fixture. */
struct engine_host fixture_host(struct fixture *fixture);

/* Runs an inline command. Returns all the client's output so far, with a space for each CRLF but
 * the last, valid until the next call. An empty line only fetches the output. */
const char *fixture_run(struct fixture *fixture, struct client *client, const char *line);
#define EXPECT(fixture, line, reply) \
    assert_string_equal(fixture_run(fixture, &(fixture)->client, line), reply)
#define EXPECT_OTHER(fixture, line, reply) \
    assert_string_equal(fixture_run(fixture, &(fixture)->other, line), reply)
