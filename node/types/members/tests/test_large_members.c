/* No step of the work on a very large hash, set or sorted set grows with its size.
 * LARGE_MEMBERS sets that size. */
#include "node/store/keyspace/apply.h"
#include "node/store/keyspace/expiry.h"
#include "node/store/keyspace/walk.h"
#include "node/types/members/storage/members.h"

#include <setjmp.h>
#include <stdlib.h>

#include <cmocka.h>

#define KEY SLICE("a key too long to share its page with members")

enum {
    START_MS = 1000,
    SLICE_SIZE = 1000,
    /* A step finishes the part of the table that it has begun. */
    STEP_MEMBERS_MAX = 2 * SLICE_SIZE,
};

static const enum value_type TYPES[] = {TYPE_HASH, TYPE_SET, TYPE_ZSET};

static size_t large_count(void)
{
    const char *wanted = getenv("LARGE_MEMBERS");
    return wanted != NULL ? strtoull(wanted, NULL, 10) : 50000;
}

static bool find_numbered(const struct key_ref *ref, size_t number, struct member *member)
{
    return members_find(ref->entry, number_format_unsigned(member->name_room, number), member);
}

/* A member's score is its number, and a field's deadline so long after the start. */
static struct key_ref create_large(enum value_type type)
{
    struct store *store = store_create(1, 1);
    store->now_ms = START_MS;
    struct key_ref ref = key_find(store, 0, KEY);
    key_create(&ref, type, NO_DEADLINE);
    for (size_t number = large_count(); number-- > 0;) {
        struct member member;
        find_numbered(&ref, number, &member);
        if (type == TYPE_HASH)
            member.deadline_ms = START_MS + (int64_t)number;
        else if (type == TYPE_ZSET)
            member.score = (double)number;
        members_put(&ref, &member);
    }
    return ref;
}

static size_t stored_count(struct store *store)
{
    const struct entry *entry = key_find_stored(store, 0, KEY).entry;
    return entry != NULL ? members_count(entry, HIDE_NOTHING) : 0;
}

static void apply_change(void *replica, const struct change *change)
{
    assert_true(store_apply(replica, change));
}

static void send_in_slices(struct store *store)
{
    struct store *replica = store_create(1, 2);
    replica->loading = true;
    struct walk *walk = walk_start(store);
    for (enum walk_status status = WALK_MORE; status == WALK_MORE;) {
        size_t before = stored_count(replica);
        status = walk_step(walk, SLICE_SIZE, apply_change, replica);
        assert_in_range(stored_count(replica) - before, 0, SLICE_SIZE);
    }
    assert_int_equal(stored_count(replica), large_count());
    walk_destroy(walk);
    store_destroy(replica);
}

static void it_is_sent_and_freed_in_slices(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        struct key_ref ref = create_large(TYPES[i]);
        struct store *store = ref.store;
        send_in_slices(store);
        key_delete(&ref, EVENT_DEL);
        size_t slices = 1;
        while (reclaimer_run(store->reclaimer, SLICE_SIZE))
            slices++;
        assert_true(slices >= large_count() / STEP_MEMBERS_MAX);
        store_destroy(store);
    }
}

static void its_fields_expire_in_slices(void **state)
{
    (void)state;
    struct key_ref ref = create_large(TYPE_HASH);
    struct store *store = ref.store;
    store->now_ms += (int64_t)large_count() - 1;
    assert_int_equal(members_count(ref.entry, store->now_ms), 1);
    for (bool has_more = true; has_more;) {
        size_t before = stored_count(store);
        has_more = expiry_step(store);
        assert_in_range(before - stored_count(store), 0, STEP_MEMBERS_MAX);
    }
    assert_int_equal(stored_count(store), 1);
    store_destroy(store);
}

static void remove_numbered(struct key_ref *ref, size_t number)
{
    struct member member;
    assert_true(find_numbered(ref, number, &member));
    members_remove(ref, &member);
}

static void it_is_compacted_in_slices(void **state)
{
    enum {
        SURVIVOR_GAP = 8
    };
    (void)state;
#ifdef __SANITIZE_ADDRESS__
    skip(); /* the heap has no pages then */
#endif
    size_t count = large_count();
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        struct key_ref ref = create_large(TYPES[i]);
        struct heap *heap = ref.store->heap;
        for (size_t number = 0; number < count; number++) {
            if (number % SURVIVOR_GAP != 0)
                remove_numbered(&ref, number);
        }
        while (heap_choose_draining(heap))
            continue;
        assert_true(heap_draining_bytes(heap) > 0);
        struct value_cursor cursor = {0};
        for (bool is_done = false; !is_done;) {
            size_t steps = SLICE_SIZE;
            uint64_t before = heap_relocated_count(heap);
            is_done = value_ops_of(TYPES[i])->compact(heap, ref.entry, &cursor, &steps);
            assert_in_range(heap_relocated_count(heap) - before, 0, STEP_MEMBERS_MAX);
        }
        assert_int_equal(heap_draining_bytes(heap), 0);
        for (size_t number = 0; number < count; number += SURVIVOR_GAP)
            remove_numbered(&ref, number);
        assert_int_equal(stored_count(ref.store), 0);
        store_destroy(ref.store);
    }
}

static void put_members(struct key_ref *ref, size_t count, struct slice value, int64_t deadline_ms)
{
    key_create(ref, TYPE_HASH, deadline_ms);
    for (size_t number = 0; number < count; number++) {
        struct member member;
        find_numbered(ref, number, &member);
        member.value = value;
        members_put(ref, &member);
    }
    assert_true(ref->entry->indirect);
}

static void large_members_are_sent_one_at_a_time(void **state)
{
    enum {
        COUNT = 500
    };
    (void)state;
    static const char value[16 << 10];
    struct store *store = store_create(1, 1);
    struct key_ref ref = key_find(store, 0, KEY);
    put_members(&ref, COUNT, (struct slice){value, sizeof value}, NO_DEADLINE);
    struct store *replica = store_create(1, 2);
    replica->loading = true;
    struct walk *walk = walk_start(store);
    for (enum walk_status status = WALK_MORE; status == WALK_MORE;) {
        size_t before = stored_count(replica);
        status = walk_step(walk, SLICE_SIZE, apply_change, replica);
        /* Two may share a tag. */
        assert_in_range(stored_count(replica) - before, 0, 2);
    }
    assert_int_equal(stored_count(replica), COUNT);
    walk_destroy(walk);
    store_destroy(replica);
    store_destroy(store);
}

static bool free_some(struct store *store)
{
    return reclaimer_run(store->reclaimer, SLICE_SIZE);
}

static void many_tables_of_one_segment_are_freed_and_expire_in_slices(void **state)
{
    enum {
        KEYS = 300,
        MEMBERS = 100,
        STEPS_MIN = 15,
    };
    (void)state;
    static const char value[100];
    for (int is_flushed = 0; is_flushed < 2; is_flushed++) {
        struct store *store = store_create(1, 1);
        for (size_t number = 0; number < KEYS; number++) {
            char name[NUMBER_TEXT_MAX];
            struct key_ref ref = key_find(store, 0, number_format_unsigned(name, number));
            put_members(&ref, MEMBERS, (struct slice){value, sizeof value}, START_MS);
        }
        size_t full_bytes = heap_used_bytes(store->heap);
        store->now_ms = START_MS + 1;
        if (is_flushed)
            store_flush(store, 0, false);
        for (bool has_more = true; has_more;) {
            size_t before = heap_used_bytes(store->heap);
            has_more = (is_flushed ? free_some : expiry_step)(store);
            assert_in_range(before - heap_used_bytes(store->heap), 0, full_bytes / STEPS_MIN);
        }
        assert_int_equal(store_key_count(store), 0);
        store_destroy(store);
    }
}

static void rank_and_short_score_take_twelve_bytes(void **state)
{
    (void)state;
    struct key_ref set = create_large(TYPE_SET);
    struct key_ref sorted = create_large(TYPE_ZSET);
    assert_in_range(heap_used_bytes(sorted.store->heap) - heap_used_bytes(set.store->heap), 1,
                    12 * large_count());
    store_destroy(set.store);
    store_destroy(sorted.store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_sent_and_freed_in_slices),
        cmocka_unit_test(its_fields_expire_in_slices),
        cmocka_unit_test(it_is_compacted_in_slices),
        cmocka_unit_test(large_members_are_sent_one_at_a_time),
        cmocka_unit_test(rank_and_short_score_take_twelve_bytes),
        cmocka_unit_test(many_tables_of_one_segment_are_freed_and_expire_in_slices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
