#include "tools/lab/judge/ledger.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum {
    TERM = 1
};

struct fixture {
    struct ledger *ledger;
    int losses;
};

static void count_loss(void *context, const struct acknowledged_write *write, struct position kept)
{
    (void)write, (void)kept;
    struct fixture *fixture = context;
    fixture->losses++;
}

/* The write is acknowledged at the moment `before`. */
static void write_between(struct fixture *fixture, int64_t before, struct position after)
{
    int64_t index = ledger_count(fixture->ledger);
    struct acknowledged_write *write = ledger_add(fixture->ledger);
    write->before = (struct position){TERM, before};
    write->answered_us = before;
    write->primary = fixture;
    write->change = CHANGE_PROVED;
    ledger_confirm(fixture->ledger, fixture, index, index + 1, after, false);
}

static void only_a_write_wholly_beyond_the_fork_is_lost(void **state)
{
    struct fixture *fixture = *state;
    write_between(fixture, 10, (struct position){TERM, 20});
    write_between(fixture, 20, (struct position){TERM, 40});
    write_between(fixture, 30, (struct position){TERM, 40});
    assert_int_equal(ledger_first_beyond(fixture->ledger, (struct position){TERM, 30}), 20);
    assert_int_equal(ledger_first_beyond(fixture->ledger, (struct position){TERM, 40}), NEVER);
    ledger_end_term(fixture->ledger, (struct position){TERM, 30});
    ledger_end_term(fixture->ledger, (struct position){TERM, 30});
    assert_int_equal(fixture->losses, 1);
}

static void a_term_that_is_cut_back_twice_loses_each_write_once(void **state)
{
    struct fixture *fixture = *state;
    write_between(fixture, 10, (struct position){TERM, 20});
    write_between(fixture, 20, (struct position){TERM, 30});
    ledger_end_term(fixture->ledger, (struct position){TERM, 20});
    assert_int_equal(fixture->losses, 1);
    ledger_end_term(fixture->ledger, (struct position){TERM, 10});
    assert_int_equal(fixture->losses, 2);
}

static void a_replaced_primary_loses_what_it_takes_later(void **state)
{
    struct fixture *fixture = *state;
    ledger_end_term(fixture->ledger, (struct position){TERM, 30});
    write_between(fixture, 30, (struct position){TERM, 40});
    assert_int_equal(fixture->losses, 1);
}

static void no_change_and_no_proof_of_the_term_are_no_loss(void **state)
{
    struct fixture *fixture = *state;
    write_between(fixture, 30, (struct position){TERM, 30});
    write_between(fixture, 30, (struct position){0, 0});
    write_between(fixture, 30, (struct position){TERM + 1, 40});
    ledger_end_term(fixture->ledger, (struct position){TERM, 30});
    assert_int_equal(fixture->losses, 0);
}

static void only_the_latest_writes_are_kept(void **state)
{
    struct fixture *fixture = *state;
    for (int64_t offset = 1; offset <= 100000; offset++)
        write_between(fixture, offset, (struct position){TERM, offset + 1});
    assert_int_equal(ledger_first_beyond(fixture->ledger, (struct position){TERM, 5}), 0);
    ledger_end_term(fixture->ledger, (struct position){TERM, 0});
    assert_int_equal(fixture->losses, 65536);
}

static int set_up(void **state)
{
    struct fixture *fixture = calloc(1, sizeof *fixture);
    fixture->ledger = ledger_new(count_loss, fixture);
    *state = fixture;
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    ledger_free(fixture->ledger);
    free(fixture);
    return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_a_write_wholly_beyond_the_fork_is_lost),
        TEST(a_term_that_is_cut_back_twice_loses_each_write_once),
        TEST(a_replaced_primary_loses_what_it_takes_later),
        TEST(no_change_and_no_proof_of_the_term_are_no_loss),
        TEST(only_the_latest_writes_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
