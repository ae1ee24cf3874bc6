/* Hashes, sets and sorted sets against a plain array. MODEL_SEEDS sets how many seeds run. */
#include "node/store/keyspace/expiry.h"
#include "node/tests/mirror.h"
#include "node/types/hash/hash.h"
#include "node/types/zset/zset.h"
#include "proto/memory.h"

#include <inttypes.h>
#include <math.h>
#include <setjmp.h>
#include <stdio.h>

#include <cmocka.h>

#define KEY SLICE("key")

enum {
    TEXT_MAX = 9000,
    NAME_MAX_LEN = 300,
    CHECKS_PER_RUN = 24
};

/* What is stored under the name with this number. Texts are spelled from numbers. */
struct slot {
    bool is_stored;
    bool was_visited;
    uint64_t value;
    double score;
    int64_t deadline_ms;
};

struct model {
    enum value_type type;
    bool only_integers;
    bool has_long_texts;
    struct random random;
    struct slot *slots;
    size_t slot_count;
    size_t visit_count;

    struct mirror mirror;
};

static uint64_t roll(struct model *model, uint64_t sides)
{
    return random_below(&model->random, sides);
}

/* Integers of every width, and texts on both sides of each length that matters. */
static struct slice spell(const struct model *model, uint64_t number, size_t long_len, char *room)
{
    static const int64_t scales[] = {1, -100000, INT64_C(100000000000000)};
    if (model->only_integers || number % 3 == 0)
        return number_format_integer(room, (int64_t)number * scales[number / 3 % COUNT_OF(scales)]);
    size_t len = (size_t)sprintf(room, "m%" PRIu64, number);
    size_t padded_len = !model->has_long_texts ? len
                        : number % 50 == 1     ? long_len
                                               : 62 + number % 5;
    memset(room + len, '-', padded_len - len);
    return (struct slice){room, padded_len};
}

static struct slot *slot_named(const struct model *model, struct slice name)
{
    char text[NAME_MAX_LEN + 1];
    *slice_copy_to(text, name) = '\0';
    int64_t number = llabs(strtoll(text + (text[0] == 'm'), NULL, 10));
    while (number >= 100000)
        number /= number >= INT64_C(100000000000000) ? INT64_C(100000000000000) : 100000;
    assert_true((size_t)number < model->slot_count);
    return &model->slots[number];
}

static bool is_live(const struct model *model, const struct slot *slot)
{
    return slot->is_stored && slot->deadline_ms >= model->mirror.primary->now_ms;
}

static size_t count_live(const struct model *model)
{
    size_t count = 0;
    for (size_t i = 0; i < model->slot_count; i++)
        count += is_live(model, &model->slots[i]);
    return count;
}

static double draw_score(struct model *model)
{
    static const double odd[] = {INFINITY, -INFINITY, 0x1p53, 1e-300, 1.0 / 3, 1e-6, -1e18};
    if (roll(model, 8) == 0)
        return odd[roll(model, COUNT_OF(odd))];
    return ((double)roll(model, model->slot_count) - 20) / (roll(model, 2) == 0 ? 1 : 100);
}

static void put(struct model *model, struct key_ref *ref, struct slot *slot, struct slice name)
{
    if (ref->entry == NULL)
        key_create(ref, model->type, NO_DEADLINE);
    struct member member;
    assert_int_equal(hash_claim(ref, name, &member), is_live(model, slot));
    char room[TEXT_MAX];
    if (model->type == TYPE_HASH && (!member.is_stored || roll(model, 2) == 0)) {
        slot->value = roll(model, 1000);
        member.value = spell(model, slot->value, slot->value < 100 ? TEXT_MAX : 300, room);
    }
    if (model->type == TYPE_HASH)
        member.deadline_ms = roll(model, 3) == 0 ? NO_DEADLINE
                                                 : model->mirror.primary->now_ms +
                                                       (int64_t)roll(model, model->slot_count);
    if (model->type == TYPE_ZSET)
        member.score = draw_score(model);
    slot->is_stored = true;
    slot->score = member.score;
    slot->deadline_ms = member.deadline_ms;
    members_put(ref, &member);
}

static void note_removed(void *model, const struct member *member)
{
    struct slot *slot = slot_named(model, member->name);
    assert_true(slot->is_stored);
    slot->is_stored = false;
}

static void remove_range(struct model *model, struct key_ref *ref)
{
    size_t count = members_count_stored(ref->entry);
    size_t removed = roll(model, count);
    struct rank_range range = {roll(model, count - removed + 1), removed, roll(model, 2) == 0};
    zset_remove_range(ref, range, EVENT_NONE, note_removed, model);
    assert_int_equal(members_count_stored(ref->entry), count - removed);
}

static void change_one(struct model *model, bool is_growing)
{
    size_t number = roll(model, model->slot_count);
    char room[NAME_MAX_LEN];
    struct slice name = spell(model, number, NAME_MAX_LEN, room);
    struct slot *slot = &model->slots[number];
    struct key_ref ref = key_find(model->mirror.primary, 0, KEY);
    if (model->type == TYPE_ZSET && ref.entry != NULL && roll(model, model->slot_count) == 0) {
        remove_range(model, &ref);
        return;
    }
    if (roll(model, 20) < (is_growing ? 18 : 1)) {
        put(model, &ref, slot, name);
        return;
    }
    struct member member;
    assert_int_equal(members_get(&ref, name, &member), is_live(model, slot));
    if (is_live(model, slot)) {
        members_remove(&ref, &member);
        key_changed(&ref, EVENT_NONE);
        slot->is_stored = false;
    }
}

static void check_member(void *context, const struct member *member)
{
    struct model *model = context;
    struct slot *slot = slot_named(model, member->name);
    char room[TEXT_MAX];
    assert_true(slice_equal(member->name, spell(model, slot - model->slots, NAME_MAX_LEN, room)));
    assert_true(is_live(model, slot) && !slot->was_visited);
    assert_true(member->score == slot->score && member->deadline_ms == slot->deadline_ms);
    if (model->type == TYPE_HASH)
        assert_true(slice_equal(
            member->value, spell(model, slot->value, slot->value < 100 ? TEXT_MAX : 300, room)));
    slot->was_visited = true;
    model->visit_count++;
}

static void expect_visits(struct model *model, size_t count)
{
    assert_int_equal(model->visit_count, count);
    model->visit_count = 0;
    for (size_t i = 0; i < model->slot_count; i++)
        model->slots[i].was_visited = false;
}

struct ranking {
    const struct entry *entry;
    size_t rank;
    int step;
};

static void expect_before(void *later, const struct member *earlier)
{
    const struct member *member = later;
    assert_true(earlier->score < member->score || (earlier->score == member->score &&
                                                   slice_compare(earlier->name, member->name) < 0));
}

static void check_rank(void *context, const struct member *member)
{
    struct ranking *ranking = context;
    struct member found;
    assert_true(members_find(ranking->entry, member->name, &found));
    assert_int_equal(zset_rank(ranking->entry, &found), ranking->rank);
    if (ranking->rank > 0)
        zset_each(ranking->entry, (struct rank_range){ranking->rank - 1, 1, false}, expect_before,
                  &found);
    ranking->rank += ranking->step;
}

static void check_order(struct model *model, const struct entry *entry, size_t count)
{
    struct ranking ranking = {entry, 0, 1};
    zset_each(entry, (struct rank_range){0, count, false}, check_rank, &ranking);
    assert_int_equal(ranking.rank, count);
    size_t first = roll(model, count);
    size_t last = first + roll(model, count - first);
    ranking = (struct ranking){entry, last, -1};
    zset_each(entry, (struct rank_range){first, last - first + 1, true}, check_rank, &ranking);
    assert_int_equal(ranking.rank + 1, first);

    struct probe probe = {PROBE_SCORE, roll(model, 2) == 0, .score = draw_score(model)};
    size_t before = 0;
    for (const struct slot *slot = model->slots; slot < model->slots + model->slot_count; slot++)
        before += slot->is_stored && (slot->score < probe.score ||
                                      (slot->score == probe.score && probe.is_after_equals));
    assert_int_equal(zset_count_before(entry, &probe), before);
}

static void check_key(struct model *model, struct store *store, struct slice key)
{
    int64_t now_ms = store->now_ms = model->mirror.primary->now_ms;
    const struct entry *entry = key_find(store, 0, key).entry;
    size_t count = count_live(model);
    assert_int_equal(entry != NULL, count > 0);
    if (entry == NULL)
        return;
    assert_int_equal(members_count(entry, now_ms), count);
    members_each(entry, now_ms, check_member, model);
    expect_visits(model, count);
    uint64_t cursor = 0;
    do
        cursor = members_scan(entry, cursor, now_ms, check_member, model);
    while (cursor != 0);
    expect_visits(model, count);
    size_t drawn = 1 + roll(model, roll(model, 2) == 0 ? count : 1 + count / 16);
    members_draw(entry, (struct draw){&model->random, now_ms, drawn, false}, check_member, model);
    expect_visits(model, drawn);
    if (model->type == TYPE_ZSET)
        check_order(model, entry, count);
}

static void check_copy(struct model *model)
{
    struct key_ref source = key_find(model->mirror.primary, 0, KEY);
    struct key_ref copy = key_find(model->mirror.primary, 0, SLICE("copy"));
    if (source.entry == NULL)
        return;
    key_copy(&source, &copy);
    check_key(model, model->mirror.primary, copy.key);
    copy = key_find(model->mirror.primary, 0, copy.key);
    key_delete(&copy, EVENT_DEL);
}

static void keep_member(void *kept, const struct member *member)
{
    *BUFFER_PUSH(kept, struct member) =
        (struct member){.name = {memory_copy_text(member->name), member->name.len},
                        .value = {memory_copy_text(member->value), member->value.len},
                        .deadline_ms = member->deadline_ms,
                        .score = member->score};
}

static void read_kept(const void *members, size_t index, struct member *member)
{
    *member = ((const struct member *)members)[index];
}

/* Fills another key with the same members: as they are, out of order, and with one of them twice.
 */
static void check_fill(struct model *model)
{
    struct key_ref ref = key_find(model->mirror.primary, 0, KEY);
    if (ref.entry == NULL)
        return;
    struct buffer kept = {0};
    members_each(ref.entry, model->mirror.primary->now_ms, keep_member, &kept);
    size_t count = BUFFER_COUNT(&kept, struct member);
    buffer_reserve(&kept, sizeof(struct member));
    struct member *members = BUFFER_ITEMS(&kept, struct member);
    ref = key_find(model->mirror.primary, 0, SLICE("filled"));
    for (int round = 0; round < 2; round++) {
        key_create(&ref, model->type, NO_DEADLINE);
        assert_true(
            members_fill(&ref, (struct member_list){count, read_kept, members}, EVENT_NONE));
        check_key(model, model->mirror.primary, ref.key);
        size_t other = roll(model, count);
        members[count] = members[other];
        members[other] = members[0];
        members[0] = members[count];
    }
    key_create(&ref, model->type, NO_DEADLINE);
    assert_false(
        members_fill(&ref, (struct member_list){count + 1, read_kept, members}, EVENT_NONE));
    key_delete(&ref, EVENT_DEL);
    for (size_t i = 0; i < count; i++) {
        free((char *)members[i].name.data);
        free((char *)members[i].value.data);
    }
    buffer_free(&kept);
}

static void pass_time(struct model *model)
{
    model->mirror.primary->now_ms += (int64_t)roll(model, 3) / 2;
    if (roll(model, 2 * model->slot_count) == 0)
        model->mirror.primary->now_ms += (int64_t)model->slot_count;
    if (roll(model, 4) == 0)
        expiry_step(model->mirror.primary);
}

/* The collection grows to nearly all the names, and shrinks to nearly none. */
static void run_model(struct model model, uint64_t seed)
{
    model.random = (struct random){seed};
    model.slots = memory_zeroed(model.slot_count, sizeof *model.slots);
    mirror_open(&model.mirror, seed);
    size_t steps = 6 * model.slot_count + 600;
    size_t walk_at = roll(&model, steps * 2 / 3);
    bool is_copied = false;
    for (size_t step = 0; step < steps || !is_copied; step++) {
        if (step == walk_at)
            mirror_restart(&model.mirror);
        is_copied = step >= walk_at && mirror_advance(&model.mirror, 1);
        change_one(&model, step < steps / 2);
        pass_time(&model);
        if (roll(&model, steps / CHECKS_PER_RUN) != 0 && step + 1 < steps)
            continue;
        if (is_copied)
            check_key(&model, model.mirror.replica, KEY);
        check_key(&model, model.mirror.primary, KEY);
        if (roll(&model, 4) == 0)
            check_copy(&model);
        if (roll(&model, 4) == 0)
            check_fill(&model);
    }
    check_key(&model, model.mirror.replica, KEY);

    /* Active expiry alone must find every field that is due. */
    model.mirror.primary->now_ms += (int64_t)model.slot_count + 1;
    while (expiry_step(model.mirror.primary))
        continue;
    const struct entry *entry = key_find_stored(model.mirror.replica, 0, KEY).entry;
    assert_int_equal(entry != NULL ? members_count(entry, HIDE_NOTHING) : 0, count_live(&model));

    mirror_close(&model.mirror);
    free(model.slots);
}

static void run_sizes(struct model model)
{
    static const size_t sizes[] = {3, 20, 150, 700, 2500};
    for (uint64_t seed = 1; seed <= model_seed_count(); seed++) {
        model.has_long_texts = seed % 2 == 0;
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            model.slot_count = sizes[i];
            run_model(model, seed);
        }
    }
}

static void hash_with_deadlines_follows_the_model(void **state)
{
    (void)state;
    run_sizes((struct model){.type = TYPE_HASH});
}

static void set_follows_the_model(void **state)
{
    (void)state;
    run_sizes((struct model){.type = TYPE_SET});
    run_sizes((struct model){.type = TYPE_SET, .only_integers = true});
}

static void sorted_set_follows_the_model(void **state)
{
    (void)state;
    run_sizes((struct model){.type = TYPE_ZSET});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hash_with_deadlines_follows_the_model),
        cmocka_unit_test(set_follows_the_model),
        cmocka_unit_test(sorted_set_follows_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
