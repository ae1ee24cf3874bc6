/* Finding, visiting and changing the members of a table. */
#include "node/types/members/storage/member_table.h"

#include <sys/param.h>

const struct table *members_table(const struct entry *entry)
{
    return entry->indirect ? &table_of(entry)->nodes : NULL;
}

static inline void read_payload(enum value_type type, struct entry *node, struct member *member)
{
    member_blank(member, true);
    member->node = node;
    if (type == TYPE_HASH) {
        member->value = entry_value(node);
        member->deadline_ms = entry_deadline(node);
    } else if (type == TYPE_ZSET) {
        member->score = node_score(node);
    }
}

void members_read_node(enum value_type type, struct entry *node, struct member *member)
{
    member->name = entry_key(node);
    read_payload(type, node, member);
}

static inline size_t payload_len(enum value_type type, const struct member *member)
{
    return type == TYPE_ZSET ? score_bytes(member->score) : member->value.len;
}

static inline void write_payload(enum value_type type, struct entry *node,
                                 const struct member *member)
{
    if (type == TYPE_ZSET)
        node_set_score(node, member->score);
    else
        slice_copy_to(entry_value_bytes(node), member->value);
}

void member_table_add(struct member_table *table, enum value_type type, const struct member *member,
                      uint64_t hash)
{
    struct entry *node = entry_create_member(table->nodes.heap, member->name,
                                             payload_len(type, member), member->deadline_ms);
    write_payload(type, node, member);
    table_insert(&table->nodes, hash, node);
    table->node_bytes += node_bytes_of(node);
    enter_order(table, type, node);
}

static void change_node(struct member_table *table, enum value_type type, struct member *member)
{
    size_t len = payload_len(type, member);
    if (type == TYPE_ZSET && len <= entry_value(member->node).len) {
        double old_score = node_score(member->node);
        node_set_score(member->node, member->score);
        rank_tree_rescore(&table->order, table->nodes.heap, member->node, old_score);
        return;
    }
    bool keeps_payload = member->value.data == entry_value(member->node).data;
    if (len == entry_value(member->node).len &&
        member->deadline_ms == entry_deadline(member->node)) {
        if (!keeps_payload)
            write_payload(type, member->node, member);
        return;
    }
    leave_order(table, type, member->node);
    table->node_bytes -= node_bytes_of(member->node);
    struct entry *node = table_reshape(&table->nodes, member->hash, member->node, len,
                                       member->deadline_ms, keeps_payload ? len : 0);
    if (keeps_payload)
        member->value = entry_value(node);
    else
        write_payload(type, node, member);
    table->node_bytes += node_bytes_of(node);
    enter_order(table, type, node);
}

void member_table_follow_deadline(struct key_ref *ref, struct member_table *table)
{
    if (ref->entry->type != TYPE_HASH || (table->order.count == 0 && !ref->entry->timed_members))
        return;
    if (!ref->entry->timed_members) {
        key_resize_value(ref, sizeof(int64_t) + sizeof(void *));
        entry_set_pointer(ref->entry, table);
    }
    key_set_members_bound(
        ref, table->order.count > 0 ? (int64_t)rank_tree_least_score(&table->order) : NO_DEADLINE);
}

static bool put_node(struct key_ref *ref, struct member *member)
{
    struct member_table *table = table_of(ref->entry);
    if (member->is_stored)
        change_node(table, ref->entry->type, member);
    else
        member_table_add(table, ref->entry->type, member, member->hash);
    member_table_follow_deadline(ref, table);
    return true;
}

static void remove_node(struct key_ref *ref, const struct member *member)
{
    struct member_table *table = table_of(ref->entry);
    leave_order(table, ref->entry->type, member->node);
    table_remove(&table->nodes, member->hash, member->node);
    table->node_bytes -= node_bytes_of(member->node);
    member_table_follow_deadline(ref, table);
}

static void remove_ranked_nodes(struct key_ref *ref, size_t first, size_t count)
{
    struct member_table *table = table_of(ref->entry);
    struct entry *nodes[REMOVED_RANKS_MAX];
    uint64_t hashes[REMOVED_RANKS_MAX];
    for (size_t taken = 0; taken < count;)
        taken += rank_tree_remove_run(&table->order, table->nodes.heap, first, count - taken,
                                      nodes + taken);
    for (size_t i = 0; i < count; i++) {
        hashes[i] = table_hash(&table->nodes, entry_key(nodes[i]));
        table_prefetch_bucket(&table->nodes, hashes[i]);
    }
    for (size_t i = 0; i < count; i++) {
        table_remove(&table->nodes, hashes[i], nodes[i]);
        table->node_bytes -= node_bytes_of(nodes[i]);
        entry_free(table->nodes.heap, nodes[i]);
    }
}

static size_t count_nodes(const struct entry *entry)
{
    return table_of(entry)->nodes.count;
}

static void find_node(const struct entry *entry, struct member *member)
{
    const struct table *nodes = &table_of(entry)->nodes;
    member->hash = table_hash(nodes, member->name);
    struct entry *node = table_find(nodes, member->name, member->hash);
    if (node != NULL)
        read_payload(entry->type, node, member);
}

void members_find_all(const struct entry *entry, const struct slice *names, size_t count,
                      struct member *members)
{
    const struct table *nodes = members_table(entry);
    if (nodes == NULL) {
        for (size_t i = 0; i < count; i++)
            members_find(entry, names[i], &members[i]);
        return;
    }
    struct table_guess guesses[MEMBERS_PREFETCH_MAX];
    for (size_t i = 0; i < count; i++)
        guesses[i] = (struct table_guess){.table = nodes, .key = names[i]};
    table_guess_all(guesses, count);
    for (size_t i = 0; i < count; i++) {
        struct entry *node = guesses[i].entry;
        if (node == NULL || !entry_has_key(node, names[i]))
            node = table_find(nodes, names[i], guesses[i].hash);
        members[i].name = names[i];
        member_blank(&members[i], false);
        if (node != NULL)
            read_payload(entry->type, node, &members[i]);
    }
}

static void node_at(const struct entry *entry, size_t rank, struct member *member)
{
    const struct member_table *table = table_of(entry);
    members_read_node(entry->type, rank_tree_at(&table->order, rank), member);
    member->hash = table_hash(&table->nodes, member->name);
}

struct visitor {
    enum value_type type;
    int64_t hiding_ms;
    member_fn *visit;
    void *context;
};

static void visit_node(void *context, struct entry *node)
{
    const struct visitor *visitor = context;
    struct member member;
    members_read_node(visitor->type, node, &member);
    if (member.deadline_ms >= visitor->hiding_ms)
        visitor->visit(visitor->context, &member);
}

static void each_ranked_node(const struct entry *entry, struct rank_range range, member_fn *visit,
                             void *context)
{
    struct visitor visitor = {entry->type, HIDE_NOTHING, visit, context};
    rank_tree_each(&table_of(entry)->order, range, visit_node, &visitor);
}

static size_t count_nodes_before(const struct entry *entry, const struct probe *probe)
{
    return rank_tree_count_before(&table_of(entry)->order, probe);
}

static size_t count_due_nodes(const struct entry *entry, int64_t now_ms)
{
    return count_nodes_before(entry, &(struct probe){.kind = PROBE_SCORE, .score = (double)now_ms});
}

static void each_node(const struct entry *entry, int64_t hiding_ms, member_fn *visit, void *context)
{
    const struct member_table *table = table_of(entry);
    if (table->order.count < table->nodes.count) {
        table_each(&table->nodes, visit_node,
                   &(struct visitor){entry->type, hiding_ms, visit, context});
        return;
    }
    /* Skips hidden fields unseen, and gives a sorted set in the order that copies it fastest. */
    size_t hidden = entry->timed_members ? count_due_nodes(entry, hiding_ms) : 0;
    each_ranked_node(entry, (struct rank_range){hidden, table->order.count - hidden, false}, visit,
                     context);
}

uint64_t members_scan(const struct entry *entry, uint64_t cursor, int64_t hiding_ms,
                      member_fn *visit, void *context)
{
    if (entry->indirect)
        return table_scan(&table_of(entry)->nodes, cursor, visit_node,
                          &(struct visitor){entry->type, hiding_ms, visit, context});
    members_each(entry, hiding_ms, visit, context);
    return 0;
}

bool members_are_large(const struct entry *entry)
{
    enum {
        LARGE_MEMBER_BYTES = 4 << 10
    };
    return entry->indirect &&
           table_of(entry)->node_bytes >= table_of(entry)->nodes.count * LARGE_MEMBER_BYTES;
}

uint64_t members_scan_little(const struct entry *entry, uint64_t cursor, int64_t hiding_ms,
                             member_fn *visit, void *context)
{
    if (!members_are_large(entry))
        return members_scan(entry, cursor, hiding_ms, visit, context);
    return table_scan_one(&table_of(entry)->nodes, cursor, visit_node,
                          &(struct visitor){entry->type, hiding_ms, visit, context});
}

static bool next_due_node(const struct entry *entry, int64_t now_ms, struct member *member)
{
    if (entry_members_deadline(entry) >= now_ms)
        return false;
    node_at(entry, 0, member);
    return true;
}

const struct member_form table_form = {
    .count = count_nodes,
    .find = find_node,
    .each = each_node,
    .at = node_at,
    .put = put_node,
    .remove = remove_node,
    .remove_ranked = remove_ranked_nodes,
    .count_before = count_nodes_before,
    .each_ranked = each_ranked_node,
    .count_due = count_due_nodes,
    .next_due = next_due_node,
};

void members_prefetch(const struct entry *entry, const struct slice *names, size_t count,
                      size_t step)
{
    const struct table *nodes = members_table(entry);
    if (nodes == NULL || count == 0 || names->len > PREFETCHED_NAME_MAX)
        return;
    uint64_t hashes[MEMBERS_PREFETCH_MAX];
    count = MIN(count, MEMBERS_PREFETCH_MAX);
    for (size_t i = 0; i < count; i++) {
        hashes[i] = table_hash(nodes, names[i * step]);
        table_prefetch_bucket(nodes, hashes[i]);
    }
    for (size_t i = 0; i < count; i++)
        table_prefetch_entry(nodes, hashes[i]);
}
