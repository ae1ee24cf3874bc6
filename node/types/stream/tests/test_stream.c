/* A stream against plain arrays, on a primary and on replicas that copy it while it changes. */
#include "node/tests/mirror.h"
#include "node/types/stream/storage/stream.h"
#include "proto/memory.h"

#include <setjmp.h>
#include <sys/param.h>

#include <cmocka.h>

#define KEY SLICE("stream")

enum {
    STEPS = 12000,
    GROUPS = 3,
    CONSUMERS = 5,
    FIELDS_MAX = 3,
    TEXT_MAX = 20000,
};

/* Entries are numbered in the order of their ids, from 1. */
struct model_pending {
    uint64_t delivery_count; /* 0 if it is not pending */
    int64_t delivered_ms;
    size_t consumer;
};

struct model_group {
    bool exists;
    size_t last_delivered;
    bool has_consumer[CONSUMERS];
    struct model_pending pending[STEPS + 1];
};

struct model {
    struct random random;
    struct mirror mirror;
    uint64_t odd_entry_odds;      /* one in so many has other names, or long texts */
    uint64_t contents[STEPS + 1]; /* what its fields are spelled from; 0 if it is absent */
    size_t count;
    size_t last;
    size_t highest_ever;
    uint64_t added;
    struct model_group groups[GROUPS];
    char letters[2 * TEXT_MAX];
};

static uint64_t roll(struct model *model, uint64_t sides)
{
    return random_below(&model->random, sides);
}

static struct stream_id id_of(size_t number)
{
    return (struct stream_id){(number / 3) << (number > 500 ? 40 : 0), number % 3 * 1000};
}

static struct slice name_of(size_t number)
{
    return (struct slice){"abcde", number};
}

/* Returns the number of fields. */
static size_t spell(const struct model *model, uint64_t content, struct slice *texts)
{
    bool is_odd = content % model->odd_entry_odds == 0;
    size_t count = is_odd ? 1 + content / 5 % FIELDS_MAX : 2;
    for (size_t i = 0; i < 2 * count; i++) {
        size_t len = is_odd && content / 7 % 9 == i ? content % TEXT_MAX : content % 23;
        texts[i] = i % 2 == 0 && !is_odd ? name_of(i)
                                         : (struct slice){model->letters + content % TEXT_MAX, len};
    }
    return count;
}

static void add(struct model *model, struct key_ref *ref)
{
    struct slice texts[2 * FIELDS_MAX];
    uint64_t content = model->contents[++model->last] = 1 + roll(model, 1000000);
    model->highest_ever = MAX(model->highest_ever, model->last);
    model->count++;
    model->added++;
    stream_add(ref, id_of(model->last), texts, spell(model, content, texts), EVENT_NONE);
}

/* Mostly a recent one. */
static size_t draw_entry(struct model *model)
{
    return model->last - roll(model, MIN(model->last, 2 * model->count) + 1);
}

static void delete_one(struct model *model, struct key_ref *ref)
{
    size_t number = draw_entry(model);
    assert_int_equal(stream_delete(ref, id_of(number)), model->contents[number] != 0);
    model->count -= model->contents[number] != 0;
    model->contents[number] = 0;
}

static void trim(struct model *model, struct key_ref *ref, size_t count)
{
    stream_trim(ref, count, EVENT_NONE);
    model->count -= count;
    for (uint64_t *content = model->contents; count > 0; *content++ = 0)
        count -= *content != 0;
}

/* As XSETID can, so that ids are used again. */
static void go_back(struct model *model, struct key_ref *ref)
{
    for (size_t gone = roll(model, 30); gone > 0 && model->last > 0; gone--) {
        model->count -= stream_delete(ref, id_of(model->last));
        model->contents[model->last--] = 0;
    }
    stream_set_counters(ref, (struct stream_counters){id_of(model->last), {0}, model->added});
}

static void drop_consumer(struct model *model, struct model_group *group, size_t consumer)
{
    group->has_consumer[consumer] = false;
    for (size_t i = 0; i <= model->highest_ever; i++) {
        if (group->pending[i].consumer == consumer)
            group->pending[i].delivery_count = 0;
    }
}

static void change_consumer(struct model *model, struct key_ref *ref, struct model_group *group,
                            struct stream_group *stored)
{
    size_t owner = roll(model, CONSUMERS);
    struct stream_consumer *consumer = stream_find_consumer(stored, name_of(owner));
    assert_int_equal(consumer != NULL, group->has_consumer[owner]);
    struct model_pending pending = {1, (int64_t)roll(model, 1000), owner};
    if (consumer == NULL) {
        stream_put_consumer(ref, stored, name_of(owner), 0, 0);
        group->has_consumer[owner] = true;
    } else if (roll(model, 150) == 0) {
        stream_drop_consumer(ref, stored, consumer);
        drop_consumer(model, group, owner);
    } else if (group->last_delivered < model->last && roll(model, 2) == 0) {
        group->pending[++group->last_delivered] = pending;
        struct stream_position position = {id_of(group->last_delivered), 0};
        stream_deliver(ref, stored,
                       &(struct stream_delivery){position, consumer, pending.delivered_ms, true});
    } else {
        size_t number = draw_entry(model);
        pending.delivery_count += roll(model, 5);
        group->pending[number] = pending;
        stream_put_pending(ref, stored,
                           (struct stream_pending){id_of(number), consumer, pending.delivered_ms,
                                                   .delivery_count = pending.delivery_count});
    }
}

static void change_group(struct model *model, struct key_ref *ref)
{
    size_t rank = roll(model, GROUPS);
    struct model_group *group = &model->groups[rank];
    struct stream_group *stored = stream_find_group(stream_of(ref->entry), name_of(rank));
    assert_int_equal(stored != NULL, group->exists);
    if (stored == NULL || roll(model, 100) == 0) {
        group->exists = true;
        group->last_delivered = draw_entry(model);
        stream_put_group(ref, name_of(rank),
                         (struct stream_position){id_of(group->last_delivered), 0});
    } else if (roll(model, rank == 1 ? 3000 : 100) == 0) {
        assert_true(stream_drop_group(ref, name_of(rank)));
        memset(group, 0, sizeof *group);
    } else if (roll(model, 4) == 0) {
        size_t number = draw_entry(model);
        assert_int_equal(stream_acknowledge(ref, stored, id_of(number)),
                         group->pending[number].delivery_count > 0);
        group->pending[number].delivery_count = 0;
    } else {
        change_consumer(model, ref, group, stored);
    }
}

static void change(struct model *model, size_t wanted_count)
{
    struct key_ref ref = key_find(model->mirror.primary, 0, KEY);
    if (ref.entry == NULL)
        key_create(&ref, TYPE_STREAM, NO_DEADLINE);
    uint64_t choice = roll(model, 1000);
    if (choice < 500)
        change_group(model, &ref);
    else if (choice < (model->count < wanted_count ? 920 : 600))
        add(model, &ref);
    else if (choice < 985)
        delete_one(model, &ref);
    else if (choice < 997)
        trim(model, &ref, roll(model, MIN(model->count, 3) + 1));
    else if (choice < 999)
        go_back(model, &ref);
    else
        trim(model, &ref, roll(model, model->count + 1));
}

static void expect_entry(const struct model *model, const struct stream_entry *entry, size_t number)
{
    struct slice texts[2 * FIELDS_MAX] = {0};
    const char *runs[] = {entry->names.data, entry->values};
    char room[NUMBER_TEXT_MAX];
    assert_true(stream_id_equal(entry->id, id_of(number)));
    assert_int_equal(entry->field_count, spell(model, model->contents[number], texts));
    for (size_t i = 0; i < 2 * entry->field_count; i++)
        assert_true(slice_equal(stream_take_text(&runs[i % 2], room), texts[i]));
}

static void check_entries(const struct model *model, const struct stream_entries *entries)
{
    struct stream_iterator forward = stream_seek(entries, STREAM_ID_MIN);
    struct stream_iterator backward = stream_seek_after(entries, STREAM_ID_MAX);
    struct stream_entry entry;
    size_t count = 0;
    for (size_t number = 0; number <= model->last; number++) {
        assert_int_equal(stream_find(entries, id_of(number), &entry), model->contents[number] != 0);
        assert_int_equal(stream_count_before(entries, id_of(number), SIZE_MAX), count);
        if (model->contents[number] != 0) {
            assert_true(stream_next(&forward, &entry));
            expect_entry(model, &entry, number);
            assert_true(count++ > 0 || stream_id_equal(entries->first_id, entry.id));
        }
        if (model->contents[model->last - number] != 0) {
            assert_true(stream_previous(&backward, &entry));
            expect_entry(model, &entry, model->last - number);
        }
    }
    assert_false(stream_next(&forward, &entry) || stream_previous(&backward, &entry));
    assert_int_equal(entries->count, count);
}

/* Those of one consumer, or of all if it is NULL. */
static void check_pending(const struct model *model, const struct model_group *group,
                          const struct stream_group *stored, const struct stream_consumer *consumer)
{
    struct ordered_place place = stream_seek_pending(stored, consumer, STREAM_ID_MIN);
    for (size_t number = 0; number <= model->highest_ever; number++) {
        const struct model_pending *wanted = &group->pending[number];
        struct slice owner = name_of(wanted->consumer);
        if (wanted->delivery_count == 0 ||
            (consumer != NULL && !slice_equal(consumer->name, owner)))
            continue;
        const struct stream_pending *pending = stream_next_pending(stored, consumer, &place);
        assert_true(pending != NULL && stream_id_equal(pending->id, id_of(number)));
        assert_ptr_equal(pending->consumer, stream_find_consumer(stored, owner));
        assert_int_equal(pending->delivered_ms, wanted->delivered_ms);
        assert_int_equal(pending->delivery_count, wanted->delivery_count);
    }
    assert_null(stream_next_pending(stored, consumer, &place));
}

static void check_group(const struct model *model, const struct model_group *group,
                        const struct stream_group *stored)
{
    assert_int_equal(stored != NULL, group->exists);
    if (stored == NULL)
        return;
    assert_true(stream_id_equal(stored->position.last_id, id_of(group->last_delivered)));
    check_pending(model, group, stored, NULL);
    for (size_t i = 0; i < CONSUMERS; i++) {
        const struct stream_consumer *consumer = stream_find_consumer(stored, name_of(i));
        assert_int_equal(consumer != NULL, group->has_consumer[i]);
        if (consumer != NULL)
            check_pending(model, group, stored, consumer);
    }
}

static void check(const struct model *model, struct store *store, struct slice key)
{
    const struct stream *stream = stream_of(key_find(store, 0, key).entry);
    assert_true(stream_id_equal(stream->counters.last_id, id_of(model->last)));
    assert_int_equal(stream->counters.entries_added, model->added);
    check_entries(model, &stream->entries);
    for (size_t rank = 0; rank < GROUPS; rank++)
        check_group(model, &model->groups[rank], stream_find_group(stream, name_of(rank)));
}

static void check_all(struct model *model)
{
    struct store *primary = model->mirror.primary;
    struct key_ref source = key_find(primary, 0, KEY);
    struct key_ref copy = key_find(primary, 0, SLICE("copy"));
    check(model, model->mirror.replica, KEY);
    check(model, primary, KEY);
    key_copy(&source, &copy);
    check(model, primary, copy.key);
    key_delete(&copy, EVENT_DEL);
}

static void run_model(uint64_t seed, size_t count_max, uint64_t odd_entry_odds)
{
    struct model *model = memory_zeroed(1, sizeof *model);
    model->random = (struct random){seed};
    model->odd_entry_odds = odd_entry_odds;
    /* Mostly digits, so that many short texts are integers. */
    for (size_t i = 0; i < sizeof model->letters; i++)
        model->letters[i] = "0123456789-x"[roll(model, 12)];
    mirror_open(&model->mirror, seed);
    mirror_restart(&model->mirror);
    size_t checks = 0;
    for (size_t step = 0; step < STEPS; step++) {
        change(model, step < STEPS * 3 / 4 ? count_max : 0);
        if (mirror_advance(&model->mirror, roll(model, 8) == 0 ? 4000 : 1) &&
            roll(model, 200) == 0) {
            check_all(model);
            checks++;
            mirror_restart(&model->mirror);
        }
    }
    assert_true(checks > 3);
    mirror_close(&model->mirror);
    free(model);
}

static void stream_follows_the_model(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= model_seed_count(); seed++) {
        run_model(seed, 4, 3);
        run_model(seed, 300, 2);
        run_model(seed, 5000, 100);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(stream_follows_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
