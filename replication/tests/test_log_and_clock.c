/* The state machines are tested as a cluster, in node/tests/sim. */
#include "replication/change_log.h"
#include "replication/clock.h"
#include "replication/history.h"

#include <setjmp.h>

#include <cmocka.h>

/* Takes up to `limit` bytes off the feed. */
static void drain(struct feed *feed, size_t limit, struct buffer *out)
{
    struct iovec parts[3];
    size_t count = feed_peek(feed, parts, COUNT_OF(parts));
    size_t start = out->len;
    for (size_t i = 0; i < count; i++)
        buffer_append(out, (struct slice){parts[i].iov_base, parts[i].iov_len});
    if (out->len - start > limit)
        out->len = start + limit;
    feed_consume(feed, out->len - start);
}

static void feed_gives_shared_and_private_bytes_in_the_order_written(void **state)
{
    (void)state;
    static char noise[100000];
    for (size_t i = 0; i < sizeof(noise); i++)
        noise[i] = (char)(i * i / 7);
    struct change_log log = {0};
    struct feed feed = {0};
    struct buffer written = {0};
    struct buffer read = {0};
    change_log_reset(&log, 65000);
    feed_attach(&feed, &log, log.end);
    for (size_t i = 1; i < 300; i++) {
        struct slice bytes = {noise + i, i * 7919 % (i % 5 == 0 ? 90000 : 300) + 1};
        if (i % 3 == 0)
            feed_insert(&feed, bytes);
        else
            change_log_append(&log, bytes);
        buffer_append(&written, bytes);
        drain(&feed, i * 104729 % 17000, &read);
        change_log_trim(&log, 1000);
    }
    while (!feed_is_empty(&feed))
        drain(&feed, SIZE_MAX, &read);
    assert_true(slice_equal(buffer_slice(&read), buffer_slice(&written)));
    change_log_trim(&log, 1000);
    assert_int_equal(log.end - log.start, 1000);
    assert_in_range(change_log_memory(&log), 1, 3 << 16);
    feed_close(&feed);
    change_log_reset(&log, 0);
    buffer_free(&written);
    buffer_free(&read);
}

static void position_is_held_up_to_the_end_of_its_term(void **state)
{
    (void)state;
    struct history old;
    history_reset(&old, 1, 0);
    struct history new = old;
    history_branch(&new, 2, 100);
    assert_int_equal(history_judge(&new, history_position(&old, 100)), HISTORY_HOLDS);
    assert_int_equal(history_judge(&new, history_position(&old, 101)), HISTORY_LOST);
    assert_int_equal(history_judge(&old, history_position(&new, 100)), HISTORY_HOLDS);
    assert_int_equal(history_judge(&old, history_position(&new, 101)), HISTORY_UNKNOWN);
    assert_int_equal(history_common_offset(&old, &new), 100);
}

static void history_forgets_its_oldest_term_when_full(void **state)
{
    (void)state;
    struct history history;
    history_reset(&history, 1, 0);
    for (uint64_t id = 2; id <= FRAME_TERMS_MAX + 1; id++)
        history_branch(&history, id, id * 10);
    assert_int_equal(history_judge(&history, (struct position){1, 5}), HISTORY_UNKNOWN);
    assert_int_equal(history_judge(&history, (struct position){2, 25}), HISTORY_HOLDS);
}

static void sample_at(struct cluster_clock *clock, int64_t now_us, struct clock_probe answer)
{
    clock_advance(clock, (struct instant){0, now_us});
    clock_sample(clock, answer);
}

static void replica_goes_by_the_tightest_bound_of_an_epoch(void **state)
{
    (void)state;
    struct cluster_clock clock;
    clock_init(&clock, (struct instant){0, 0}, 1);
    clock_follow(&clock);
    sample_at(&clock, 1100, (struct clock_probe){1000, {7, 5000000, 0}});
    assert_int_equal(clock.now_us, 5000000 + clock_with_drift(100));
    /* This question was slow to arrive. */
    sample_at(&clock, 9000, (struct clock_probe){2000, {7, 5007000, 0}});
    assert_int_equal(clock.now_us, 5000000 + clock_with_drift(8000));
    sample_at(&clock, 9100, (struct clock_probe){9000, {8, 9000000, 0}});
    assert_int_equal(clock.now_us, 9000000 + clock_with_drift(100));
}

static void lag_is_unknown_until_a_stamp_and_a_sample_share_an_epoch(void **state)
{
    (void)state;
    struct cluster_clock clock;
    clock_init(&clock, (struct instant){0, 0}, 1);
    clock_follow(&clock);
    clock_forget_applied(&clock);
    clock_note_applied(&clock, (struct stamp){7, 4000000, 0});
    assert_int_equal(clock_lag_us(&clock), LAG_UNKNOWN);
    sample_at(&clock, 1000, (struct clock_probe){1000, {7, 5000000, 0}});
    assert_int_equal(clock_lag_us(&clock), clock_with_drift(1000000));
}

static void late_reading_of_the_monotonic_clock_is_no_step(void **state)
{
    (void)state;
    struct cluster_clock clock;
    clock_init(&clock, (struct instant){1000000, 0}, 1);
    assert_false(clock_advance(&clock, (struct instant){1000100, 50100}));
    assert_false(clock_advance(&clock, (struct instant){1060000, 60000}));
    assert_in_range(clock.now_us, 1059900, 1060000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(feed_gives_shared_and_private_bytes_in_the_order_written),
        cmocka_unit_test(position_is_held_up_to_the_end_of_its_term),
        cmocka_unit_test(history_forgets_its_oldest_term_when_full),
        cmocka_unit_test(replica_goes_by_the_tightest_bound_of_an_epoch),
        cmocka_unit_test(lag_is_unknown_until_a_stamp_and_a_sample_share_an_epoch),
        cmocka_unit_test(late_reading_of_the_monotonic_clock_is_no_step),
    };
    return cmocka_run_group_tests_name("log and clock", tests, NULL, NULL);
}
