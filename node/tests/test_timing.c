/* Which calls are timed, on a clock that takes a second between readings. */
#include "node/tests/fixture.h"

enum {
    CALLS = 3200
};

static int64_t read_slow_clock_ns(void *readings)
{
    return ++*(int64_t *)readings * 1000000000;
}

static int64_t count_timed_calls(struct fixture *fixture, const char *line)
{
    int64_t readings = 0;
    fixture->engine->host.read_clock_ns = read_slow_clock_ns;
    fixture->engine->host.context = &readings;
    for (size_t i = 0; i < CALLS; i++)
        fixture_run(fixture, &fixture->client, line);
    fixture->engine->host = fixture_host(fixture);
    return readings / 2;
}

static void short_calls_are_sampled_and_every_long_one_is_timed(void **state)
{
    static const char *const calls[][2] = {
        {"LRANGE long 0 9", "LRANGE long 0 -1"},
        {"LPOS short x", "LPOS long x"},
        {"LREM short 0 x", "LREM long 0 x"},
        {"LINSERT short AFTER x y", "LINSERT long AFTER x y"},
        {"BITCOUNT few", "BITCOUNT many"},
    };
    struct fixture *fixture = *state;
    EXPECT(fixture, "RPUSH short a", ":1");
    EXPECT(fixture, "SETBIT many 1000000 1", ":0");
    for (size_t i = 0; i < 300; i++)
        fixture_run(fixture, &fixture->client, "RPUSH long a");
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        count_timed_calls(fixture, calls[i][0]);
        assert_in_range(count_timed_calls(fixture, calls[i][0]), 1, CALLS / 10);
        assert_int_equal(count_timed_calls(fixture, calls[i][1]), CALLS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(short_calls_are_sampled_and_every_long_one_is_timed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
