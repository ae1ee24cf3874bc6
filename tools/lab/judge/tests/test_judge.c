#include "tools/lab/judge/judge.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum {
    KEY = 7,
    OTHER_KEY = 8
};

static struct span at(int64_t moment_ms)
{
    return (struct span){moment_ms * 1000, moment_ms * 1000 + 100};
}

static struct answer answer(const char *resp)
{
    struct slice bytes = slice_of(resp);
    return answer_take(&bytes);
}

static void write_key(struct judge *judge, uint64_t key, struct write write)
{
    judge_write_sent(judge, key);
    judge_write_ended(judge, key, &write);
}

static void set(struct judge *judge, int64_t moment_ms, int64_t ttl_ms)
{
    write_key(judge, KEY, (struct write){at(moment_ms), WRITE_DONE, EFFECT_REPLACES, ttl_ms});
}

#define OLD "$3\r\nold\r\n"
#define NEW "$3\r\nnew\r\n"
#define NIL "$-1\r\n"

/* A NULL truth is a primary that does not answer. */
static struct ruling get(struct judge *judge, int64_t moment_ms, const char *got, const char *truth)
{
    struct read read = {(uint64_t[]){KEY}, 1, at(moment_ms), answer(got), .question = 1};
    return judge_read(judge, &read,
                      truth != NULL ? &(struct truth){at(moment_ms), answer(truth)} : NULL);
}

#define assert_verdict(ruling, expected) assert_int_equal((ruling).verdict, expected)

static void both_protocols_make_one_answer(void **state)
{
    (void)state;
    struct answer flat = answer("*4\r\n$1\r\na\r\n$3\r\n1.5\r\n$1\r\nb\r\n$-1\r\n");
    struct answer nested = answer("%2\r\n$1\r\na\r\n,1.5\r\n$1\r\nb\r\n_\r\n");
    assert_true(answer_equal(&flat, &nested, ORDER_FIXED));
    struct answer verbatim = answer("=7\r\ntxt:old\r\n"), plain = answer(OLD);
    assert_true(answer_equal(&verbatim, &plain, ORDER_FIXED));
    assert_true(answer("*2\r\n:1\r\n-ERR no\r\n").is_error);
}

static void order_counts_only_where_it_is_promised(void **state)
{
    (void)state;
    struct answer hash = answer("*4\r\n+a\r\n+1\r\n+b\r\n+2\r\n");
    struct answer turned = answer("*4\r\n+b\r\n+2\r\n+a\r\n+1\r\n");
    struct answer swapped = answer("*4\r\n+a\r\n+2\r\n+b\r\n+1\r\n");
    assert_false(answer_equal(&hash, &turned, ORDER_FIXED));
    assert_true(answer_equal(&hash, &turned, ORDER_OF_PAIRS_VARIES));
    assert_false(answer_equal(&hash, &swapped, ORDER_OF_PAIRS_VARIES));
    assert_true(answer_equal(&hash, &swapped, ORDER_OF_MEMBERS_VARIES));
}

static void the_last_byte_of_a_long_value_counts(void **state)
{
    (void)state;
    char value[5000] = {0};
    struct answer first = answer_of_text((struct slice){value, sizeof value});
    value[sizeof value - 1] = 1;
    struct answer second = answer_of_text((struct slice){value, sizeof value});
    assert_false(answer_equal(&first, &second, ORDER_FIXED));
}

static void a_read_after_an_acknowledged_write_must_show_it(void **state)
{
    set(*state, 100, NEVER);
    assert_verdict(get(*state, 101, NEW, NEW), VERDICT_RIGHT);
    assert_verdict(get(*state, 101, NIL, NEW), VERDICT_FALSE_MISS);
    assert_verdict(get(*state, 101, "-LOADING\r\n", NEW), VERDICT_UNKNOWN);
    struct ruling stale = get(*state, 150, OLD, NEW);
    assert_verdict(stale, VERDICT_STALE_READ);
    assert_int_equal(stale.age_us, 49900);
}

static void a_write_under_way_excuses_any_answer(void **state)
{
    set(*state, 100, NEVER);
    assert_verdict(get(*state, 100, OLD, NEW), VERDICT_UNKNOWN);
    const uint64_t keys[] = {KEY, ANY_KEY};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        judge_write_sent(*state, keys[i]);
        assert_verdict(get(*state, 200, OLD, NEW), VERDICT_UNKNOWN);
        judge_write_ended(*state, keys[i], &(struct write){at(201), .outcome = WRITE_REFUSED});
        assert_verdict(get(*state, 200, OLD, NEW), VERDICT_STALE_READ);
    }
}

static void a_write_in_doubt_binds_nobody_until_the_next(void **state)
{
    write_key(*state, KEY, (struct write){at(100), WRITE_IN_DOUBT, EFFECT_REPLACES, NEVER});
    assert_verdict(get(*state, 5000, OLD, NEW), VERDICT_UNKNOWN);
    set(*state, 6000, NEVER);
    assert_verdict(get(*state, 6001, OLD, NEW), VERDICT_STALE_READ);
    judge_doubt_writes(*state, 5900000, 6100000);
    assert_verdict(get(*state, 7000, OLD, NEW), VERDICT_UNKNOWN);
}

static void nothing_is_wrong_at_the_edge_of_a_ttl(void **state)
{
    set(*state, 100, 150);
    assert_verdict(get(*state, 224, NIL, NEW), VERDICT_FALSE_MISS);
    for (int64_t moment_ms = 225; moment_ms <= 275; moment_ms++) {
        assert_verdict(get(*state, moment_ms, NIL, NEW), VERDICT_UNKNOWN);
        assert_verdict(get(*state, moment_ms, NEW, NIL), VERDICT_UNKNOWN);
    }
    struct ruling expired = get(*state, 276, NEW, NIL);
    assert_verdict(expired, VERDICT_EXPIRED_READ);
    assert_int_equal(expired.age_us, 25900);
}

static void missing_a_shorter_ttl_is_stale_and_not_expired(void **state)
{
    set(*state, 100, 60000);
    set(*state, 200, 10);
    assert_verdict(get(*state, 500, OLD, NIL), VERDICT_STALE_READ);
}

static void a_silent_primary_is_judged_by_what_it_last_said(void **state)
{
    set(*state, 100, 2000);
    assert_verdict(get(*state, 150, NEW, NULL), VERDICT_UNKNOWN);
    assert_verdict(get(*state, 200, NEW, NEW), VERDICT_RIGHT);
    assert_verdict(get(*state, 300, NEW, NULL), VERDICT_RIGHT);
    assert_verdict(get(*state, 300, OLD, NULL), VERDICT_STALE_READ);
    assert_verdict(get(*state, 2200, NEW, NULL), VERDICT_EXPIRED_READ);
    assert_verdict(get(*state, 2200, NIL, NULL), VERDICT_RIGHT);
}

static void fields_are_judged_between_their_deadlines(void **state)
{
    write_key(*state, KEY, (struct write){at(100), WRITE_DONE, EFFECT_CHANGES, 200});
    assert_verdict(get(*state, 400, OLD, NEW), VERDICT_UNKNOWN);
    assert_true(judge_wants_lifetime(*state, KEY));
    assert_false(judge_wants_lifetime(*state, KEY));
    judge_learn_lifetime(*state, KEY, &(struct lifetime){at(101), true, true, 199, 999, false});
    assert_verdict(get(*state, 400, OLD, NEW), VERDICT_EXPIRED_READ);
    assert_verdict(get(*state, 1100, OLD, NEW), VERDICT_UNKNOWN);
}

static void a_write_of_any_key_may_have_set_a_deadline(void **state)
{
    set(*state, 100, NEVER);
    write_key(*state, ANY_KEY, (struct write){at(200), WRITE_DONE, EFFECT_CHANGES, 0});
    assert_verdict(get(*state, 300, NEW, NIL), VERDICT_UNKNOWN);
    assert_true(judge_wants_lifetime(*state, KEY));
    judge_learn_lifetime(*state, KEY,
                         &(struct lifetime){at(301), false, false, NEVER, NEVER, false});
    assert_verdict(get(*state, 301, NEW, NIL), VERDICT_UNKNOWN);
    assert_verdict(get(*state, 302, NEW, NIL), VERDICT_STALE_READ);
}

static void a_jump_of_the_clock_voids_deadlines(void **state)
{
    set(*state, 100, 60000);
    judge_doubt_deadlines(*state, (struct span){200000, 1200000});
    assert_verdict(get(*state, 300, NEW, NIL), VERDICT_UNKNOWN);
}

static void eviction_cannot_excuse_a_deleted_key(void **state)
{
    set(*state, 100, NEVER);
    assert_true(get(*state, 200, OLD, NIL).eviction_excuses);
    write_key(*state, KEY, (struct write){at(300), WRITE_DONE, EFFECT_DELETES, NEVER});
    struct ruling ruling = get(*state, 301, OLD, NIL);
    assert_verdict(ruling, VERDICT_STALE_READ);
    assert_false(ruling.eviction_excuses);
}

static void of_several_keys_the_last_written_is_blamed(void **state)
{
    set(*state, 100, NEVER);
    write_key(*state, OTHER_KEY, (struct write){at(200), WRITE_DONE, EFFECT_CHANGES, NEVER});
    struct read read = {(uint64_t[]){KEY, OTHER_KEY}, 2, at(300),
                        .answer = answer("*2\r\n" NEW OLD)};
    struct ruling ruling =
        judge_read(*state, &read, &(struct truth){at(300), answer("*2\r\n" NEW NEW)});
    assert_verdict(ruling, VERDICT_STALE_READ);
    assert_int_equal(ruling.key, 1);
}

static void a_key_that_dropped_out_cannot_be_judged(void **state)
{
    set(*state, 100, NEVER);
    write_key(*state, KEY + (UINT64_C(1) << 40),
              (struct write){at(200), WRITE_DONE, EFFECT_REPLACES, NEVER});
    assert_verdict(get(*state, 300, OLD, NEW), VERDICT_UNKNOWN);
}

static int set_up(void **state)
{
    *state = judge_new();
    return 0;
}

static int tear_down(void **state)
{
    judge_free(*state);
    return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(both_protocols_make_one_answer),
        TEST(order_counts_only_where_it_is_promised),
        TEST(the_last_byte_of_a_long_value_counts),
        TEST(a_read_after_an_acknowledged_write_must_show_it),
        TEST(a_write_under_way_excuses_any_answer),
        TEST(a_write_in_doubt_binds_nobody_until_the_next),
        TEST(nothing_is_wrong_at_the_edge_of_a_ttl),
        TEST(missing_a_shorter_ttl_is_stale_and_not_expired),
        TEST(a_silent_primary_is_judged_by_what_it_last_said),
        TEST(fields_are_judged_between_their_deadlines),
        TEST(a_write_of_any_key_may_have_set_a_deadline),
        TEST(a_jump_of_the_clock_voids_deadlines),
        TEST(eviction_cannot_excuse_a_deleted_key),
        TEST(of_several_keys_the_last_written_is_blamed),
        TEST(a_key_that_dropped_out_cannot_be_judged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
