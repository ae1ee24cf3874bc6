/* Choosing members by chance. */
#include "node/types/members/storage/member_form.h"

/* Which of so many candidates comes next. Unless it may repeat, the caller then overwrites it with
 * the last one. */
static size_t draw_index(struct draw draw, size_t *left)
{
    size_t index = random_below(draw.random, *left);
    *left -= !draw.may_repeat;
    return index;
}

struct ranks {
    uint16_t items[SMALL_MEMBERS_MAX];
    size_t count;
};

static void note_rank(void *context, const struct member *member)
{
    struct ranks *ranks = context;
    ranks->items[ranks->count++] = (uint16_t)member->index;
}

static void draw_from_small(const struct entry *entry, struct draw draw, member_fn *visit,
                            void *context)
{
    const struct member_form *form = form_of(entry);
    struct ranks ranks;
    ranks.count = 0;
    if (draw.hiding_ms > entry_members_deadline(entry)) {
        form->each(entry, draw.hiding_ms, note_rank, &ranks);
    } else {
        for (size_t count = form->count(entry); ranks.count < count; ranks.count++)
            ranks.items[ranks.count] = (uint16_t)ranks.count;
    }
    for (size_t i = 0; i < draw.count && ranks.count > 0; i++) {
        size_t index = draw_index(draw, &ranks.count);
        struct member member;
        form->at(entry, ranks.items[index], &member);
        visit(context, &member);
        if (!draw.may_repeat)
            ranks.items[index] = ranks.items[ranks.count];
    }
}

/* Of the members that come by, so many are still wanted, each with the same chance. */
struct selection {
    struct random *random;
    size_t wanted;
    size_t left;
    member_fn *visit;
    void *context;
};

static void select_member(void *context, const struct member *member)
{
    struct selection *selection = context;
    if (random_below(selection->random, selection->left--) < selection->wanted) {
        selection->wanted--;
        selection->visit(selection->context, member);
    }
}

static void visit_node(const struct entry *entry, struct entry *node, member_fn *visit,
                       void *context)
{
    struct member member;
    members_read_node(entry->type, node, &member);
    visit(context, &member);
}

static void note_node(void *nodes, const struct member *member)
{
    *BUFFER_PUSH(nodes, struct entry *) = member->node;
}

static void draw_many(const struct entry *entry, struct draw draw, member_fn *visit, void *context)
{
    struct buffer candidates = {0};
    members_each(entry, draw.hiding_ms, note_node, &candidates);
    struct entry **nodes = BUFFER_ITEMS(&candidates, struct entry *);
    size_t left = BUFFER_COUNT(&candidates, struct entry *);
    for (size_t i = 0; i < draw.count && left > 0; i++) {
        size_t index = draw_index(draw, &left);
        visit_node(entry, nodes[index], visit, context);
        if (!draw.may_repeat)
            nodes[index] = nodes[left];
    }
    buffer_free(&candidates);
}

/* A node is never an exception to a snapshot, so that bit marks it as drawn, for the length of this
 * call. */
static void draw_few(const struct entry *entry, struct draw draw, member_fn *visit, void *context)
{
    struct buffer marked = {0};
    for (size_t left = draw.count; left > 0;) {
        struct entry *node = table_random(members_table(entry), draw.random);
        if (node->is_exception || entry_deadline(node) < draw.hiding_ms)
            continue;
        visit_node(entry, node, visit, context);
        if (--left > 0 && !draw.may_repeat) {
            node->is_exception = true;
            *BUFFER_PUSH(&marked, struct entry *) = node;
        }
    }
    for (size_t i = 0; i < BUFFER_COUNT(&marked, struct entry *); i++)
        BUFFER_ITEMS(&marked, struct entry *)[i]->is_exception = false;
    buffer_free(&marked);
}

void members_draw(const struct entry *entry, struct draw draw, member_fn *visit, void *context)
{
    enum {
        DRAW_COST = 8, /* a draw from the table costs about as much as listing so many members */
        SEARCHED_DRAWS_MAX = 32, /* more from a small form are taken in one pass */
    };
    if (draw.count == 1 && draw.hiding_ms <= entry_members_deadline(entry) && !entry->indirect) {
        struct member member;
        members_draw_one(entry, draw.random, &member);
        visit(context, &member);
    } else if (!entry->indirect && !draw.may_repeat && draw.count > SEARCHED_DRAWS_MAX) {
        struct selection selection = {draw.random, draw.count, members_count(entry, draw.hiding_ms),
                                      visit, context};
        members_each(entry, draw.hiding_ms, select_member, &selection);
    } else if (!entry->indirect) {
        draw_from_small(entry, draw, visit, context);
    } else if (draw.count > members_count(entry, draw.hiding_ms) / DRAW_COST) {
        draw_many(entry, draw, visit, context);
    } else {
        draw_few(entry, draw, visit, context);
    }
}

void members_draw_one(const struct entry *entry, struct random *random, struct member *member)
{
    const struct table *table = members_table(entry);
    if (table == NULL) {
        form_of(entry)->at(entry, random_below(random, form_of(entry)->count(entry)), member);
        return;
    }
    members_read_node(entry->type, table_random(table, random), member);
    member->hash = table_hash(table, member->name);
}
