/* Building, copying, freeing, compacting and weighing a whole table of members. */
#include "node/types/members/storage/member_table.h"

#include <sys/param.h>

struct target {
    struct member_table *table;
    enum value_type type;
};

static void copy_member(void *context, const struct member *member)
{
    const struct target *target = context;
    member_table_add(target->table, target->type, member,
                     table_hash(&target->table->nodes, member->name));
}

static struct member_table *copy_to_table(const struct entry *entry, struct heap *heap,
                                          uint64_t seed, size_t count)
{
    struct member_table *table = heap_allocate(heap, sizeof *table);
    table_init(&table->nodes, heap, seed);
    table_reserve(&table->nodes, count);
    table->node_bytes = 0;
    table->order = (struct rank_tree){.ties_by_address = entry->type == TYPE_HASH};
    members_each(entry, HIDE_NOTHING, copy_member, &(struct target){table, entry->type});
    return table;
}

/* Each table gets a seed of its own: members that arrive in the order of a table's own hashes
 * would crowd into one end of it. */
void member_table_adopt(struct key_ref *ref, size_t count)
{
    struct store *store = ref->store;
    struct member_table *table =
        copy_to_table(ref->entry, store->heap, store->seed ^ random_next(&store->random), count);
    key_resize_value(ref, (ref->entry->timed_members ? sizeof(int64_t) : 0) + sizeof(void *));
    ref->entry->indirect = true;
    entry_set_pointer(ref->entry, table);
}

bool member_table_fill(struct key_ref *ref, struct member_list list, enum event event)
{
    member_table_adopt(ref, list.count);
    struct member_table *table = table_of(ref->entry);
    enum value_type type = ref->entry->type;
    for (size_t first = 0; first < list.count; first += MEMBERS_PREFETCH_MAX) {
        struct member batch[MEMBERS_PREFETCH_MAX];
        size_t count = MIN(list.count - first, COUNT_OF(batch));
        for (size_t i = 0; i < count; i++) {
            member_list_read(list, first + i, &batch[i]);
            batch[i].hash = table_hash(&table->nodes, batch[i].name);
            table_prefetch_bucket(&table->nodes, batch[i].hash);
        }
        for (size_t i = 0; i < count; i++) {
            if (table_find(&table->nodes, batch[i].name, batch[i].hash) != NULL)
                return false;
            member_table_add(table, type, &batch[i], batch[i].hash);
            member_table_follow_deadline(ref, table);
            bool is_last = first + i + 1 == list.count;
            key_emit(ref, member_put_change(type, &batch[i], is_last ? event : EVENT_NONE));
        }
    }
    return true;
}

void member_table_duplicate(struct heap *heap, struct entry *entry)
{
    struct random seeds = {table_of(entry)->nodes.seed};
    entry_set_pointer(
        entry, copy_to_table(entry, heap, random_next(&seeds), table_of(entry)->nodes.count));
}

static void free_node(void *heap, struct entry *node)
{
    entry_free(heap, node);
}

bool member_table_release(struct heap *heap, struct entry *entry, size_t *steps)
{
    struct member_table *table = table_of(entry);
    if (!rank_tree_release(&table->order, heap, steps) ||
        !table_release(&table->nodes, free_node, heap, steps))
        return false;
    heap_free(heap, table, sizeof *table);
    return true;
}

static struct entry *relocate_node(void *context, struct entry *node)
{
    const struct target *target = context;
    if (!heap_should_relocate(node, entry_size(node)))
        return node;
    leave_order(target->table, target->type, node);
    node = heap_relocate(target->table->nodes.heap, node, entry_size(node));
    enter_order(target->table, target->type, node);
    return node;
}

bool member_table_compact(struct heap *heap, struct entry *entry, struct value_cursor *cursor,
                          size_t *steps)
{
    struct member_table *table = heap_relocate(heap, table_of(entry), sizeof *table);
    entry_set_pointer(entry, table);
    uint64_t *hash = &cursor->position[0];
    uint64_t *has_done_nodes = &cursor->position[1];
    uint64_t *rank = &cursor->position[2];
    while (!*has_done_nodes && *steps > 0) {
        *hash = table_compact(&table->nodes, *hash, relocate_node,
                              &(struct target){table, entry->type}, steps);
        *has_done_nodes = *hash == 0;
    }
    for (; *steps > 0 && *rank < table->order.count; --*steps)
        *rank = rank_tree_compact(&table->order, heap, *rank);
    return *has_done_nodes && *rank >= table->order.count;
}

size_t member_table_bytes(const struct entry *entry, size_t samples)
{
    (void)samples;
    const struct member_table *table = table_of(entry);
    return heap_rounded_size(sizeof *table) + table_overhead_bytes(&table->nodes) +
           table->order.node_bytes + table->node_bytes;
}
