/* No step does more than a slice of the work on a list or stream of a million members. */
#include "node/tests/mirror.h"
#include "node/types/list/list.h"
#include "node/types/stream/storage/stream.h"

#include <setjmp.h>

#include <cmocka.h>

#define KEY SLICE("key")

enum {
    MEMBERS = 1000000,
    PENDING = MEMBERS / 4,
    SLICE_BYTES = 64 * 1024,
    SLICE_STEPS = 64,
    /* Of values that take over 16 MB. */
    BYTES_AT_ONCE_MAX = 1 << 20,
};

typedef void edit_fn(struct key_ref *ref);

static const struct slice FIELD[] = {{"field", 5}, {"sixteen letters.", 16}};

static void fill_list(struct key_ref *ref)
{
    key_create(ref, TYPE_LIST, NO_DEADLINE);
    for (size_t i = 0; i < MEMBERS; i++)
        list_insert(ref, i, FIELD[1], EVENT_NONE);
}

static void fill_stream(struct key_ref *ref)
{
    key_create(ref, TYPE_STREAM, NO_DEADLINE);
    struct stream_group *group = stream_put_group(ref, SLICE("g"), (struct stream_position){0});
    struct stream_consumer *consumer = stream_put_consumer(ref, group, SLICE("c"), 0, 0);
    for (uint64_t i = 1; i <= MEMBERS; i++) {
        stream_add(ref, (struct stream_id){i, 0}, FIELD, 1, EVENT_NONE);
        if (i <= PENDING)
            stream_put_pending(ref, group,
                               (struct stream_pending){{i, 0}, consumer, .delivery_count = 1});
    }
}

static void expect_small_change(const struct store *store, size_t *used_bytes)
{
    size_t before = *used_bytes;
    *used_bytes = heap_used_bytes(store->heap);
    assert_in_range(*used_bytes + BYTES_AT_ONCE_MAX, before,
                    before + 2 * (size_t)BYTES_AT_ONCE_MAX);
}

static void copy_in_slices(struct mirror *mirror)
{
    mirror_restart(mirror);
    size_t used_bytes = heap_used_bytes(mirror->replica->heap);
    for (bool is_whole = false; !is_whole; expect_small_change(mirror->replica, &used_bytes))
        is_whole = mirror_advance(mirror, SLICE_BYTES);
    assert_true(used_bytes > 16 * (size_t)BYTES_AT_ONCE_MAX);
}

/* The change must leave nearly all its freeing for later, on both stores. */
static void free_in_slices(struct mirror *mirror, edit_fn *change)
{
    struct store *stores[] = {mirror->primary, mirror->replica};
    size_t used_bytes[] = {heap_used_bytes(stores[0]->heap), heap_used_bytes(stores[1]->heap)};
    struct key_ref ref = key_find(mirror->primary, 0, KEY);
    change(&ref);
    for (size_t i = 0; i < COUNT_OF(stores); i++) {
        expect_small_change(stores[i], &used_bytes[i]);
        assert_int_equal(reclaimer_pending(stores[i]->reclaimer), 1);
        for (bool has_more = true; has_more; expect_small_change(stores[i], &used_bytes[i]))
            has_more = reclaimer_run(stores[i]->reclaimer, SLICE_STEPS);
    }
}

static void delete_key(struct key_ref *ref)
{
    key_delete(ref, EVENT_DEL);
}

static void halve_list(struct key_ref *ref)
{
    assert_int_equal(list_length(ref->entry), MEMBERS);
    list_remove(ref, 1, MEMBERS / 2, EVENT_NONE);
}

static void halve_stream(struct key_ref *ref)
{
    stream_trim(ref, MEMBERS / 2, EVENT_NONE);
}

static void drop_group(struct key_ref *ref)
{
    assert_true(stream_drop_group(ref, SLICE("g")));
}

static void run(edit_fn *fill, edit_fn *const *changes)
{
    struct mirror mirror;
    mirror_open(&mirror, 1);
    struct key_ref ref = key_find(mirror.primary, 0, KEY);
    fill(&ref);
    copy_in_slices(&mirror);
    for (; *changes != NULL; changes++)
        free_in_slices(&mirror, *changes);
    assert_true(heap_used_bytes(mirror.primary->heap) < SLICE_BYTES);
    assert_true(heap_used_bytes(mirror.replica->heap) < SLICE_BYTES);
    mirror_close(&mirror);
}

static void list_is_sent_trimmed_and_freed_in_slices(void **state)
{
    (void)state;
    run(fill_list, (edit_fn *const[]){halve_list, delete_key, NULL});
}

static void stream_is_sent_trimmed_and_freed_in_slices(void **state)
{
    (void)state;
    run(fill_stream, (edit_fn *const[]){halve_stream, drop_group, delete_key, NULL});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(list_is_sent_trimmed_and_freed_in_slices),
        cmocka_unit_test(stream_is_sent_trimmed_and_freed_in_slices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
