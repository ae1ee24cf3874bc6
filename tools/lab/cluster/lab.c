#include "tools/lab/cluster/lab.h"

#include "tools/common/duration.h"
#include "tools/common/text.h"
#include "tools/lab/base/output.h"

#include <stdio.h>

enum {
    EVENTS_KEPT = 100
};

static const char *const shard_names[SHARDS_MAX] = {"a", "b", "c", "d", "e", "f", "g", "h",
                                                    "i", "j", "k", "l", "m", "n", "o", "p"};

const char *shard_name(size_t shard)
{
    return shard_names[shard];
}

size_t shard_named(const char *name)
{
    size_t shard = 0;
    while (shard < SHARDS_MAX && strcasecmp(name, shard_names[shard]) != 0)
        shard++;
    return shard;
}

struct node *lab_next(struct lab *lab, const struct node *after, unsigned kinds)
{
    for (size_t i = after != NULL ? (size_t)(after - lab->nodes) + 1 : 0; i < PROCESSES_MAX; i++)
        if ((lab->nodes[i].kind & kinds) != 0)
            return &lab->nodes[i];
    return NULL;
}

/* Such as "n1 to n3, n5, e1". */
static void list_names(struct lab *lab, struct buffer *out)
{
    for (EACH_PROCESS(node, lab)) {
        bool follows = node > lab->nodes && node[-1].kind == node->kind;
        bool is_followed = node + 1 < lab->nodes + PROCESSES_MAX && node[1].kind == node->kind;
        if (!follows || !is_followed)
            buffer_printf(out, "%s%s", follows ? " to " : out->len > 0 ? ", " : "", node->name);
    }
}

struct node *lab_find_node(struct lab *lab, const char *name, struct failure *failure)
{
    static const char of_shard[] = "primary:";
    if (strcasecmp(name, "primary") == 0)
        return lab->primary;
    if (strncasecmp(name, of_shard, strlen(of_shard)) == 0 &&
        shard_named(name + strlen(of_shard)) < lab->shard_count)
        return lab->primaries[shard_named(name + strlen(of_shard))];
    for (EACH_PROCESS(node, lab))
        if (strcasecmp(name, node->name) == 0)
            return node;
    struct buffer names = {0};
    list_names(lab, &names);
    failure_set(failure, "unknown node '%s': this lab has %s", name, text_of(&names));
    buffer_free(&names);
    return NULL;
}

static enum node_kind kind_of_group(const char *name)
{
    if (strcasecmp(name, "all") == 0)
        return NODE_DATA;
    return strcasecmp(name, "etcd") == 0 ? NODE_ETCD : NODE_ABSENT;
}

bool lab_is_group(const char *name)
{
    return kind_of_group(name) != NODE_ABSENT;
}

uint64_t lab_find_nodes(struct lab *lab, const char *name, struct failure *failure)
{
    enum node_kind kinds = kind_of_group(name);
    uint64_t mask = 0;
    for (EACH_OF(node, lab, kinds))
        mask |= node->faults.self;
    const struct node *named = mask == 0 ? lab_find_node(lab, name, failure) : NULL;
    return named != NULL ? named->faults.self : mask;
}

struct node *lab_node_at(struct lab *lab, int64_t port)
{
    for (EACH_NODE(node, lab))
        if (port == node->port || port == node_link_port(node))
            return node;
    return NULL;
}

struct node *lab_upstream_of(const struct node *node)
{
    return lab_node_at(node->lab, node->report.upstream_port);
}

void lab_adopt_primary(struct lab *lab, struct node *successor)
{
    const struct node *former = node_primary(successor);
    lab->primaries[successor->shard] = successor;
    lab->failover_count++;
    lab->mark_count = 0;
    successor->misdirected = false;
    if (lab->on_switch != NULL && successor->shard == 0)
        lab->on_switch(lab->switch_context, former, successor);
}

struct node *lab_root_of(struct node *node)
{
    for (size_t hops = 0; node != NULL && hops < NODES_MAX; hops++) {
        if (node->report.handing_over)
            return NULL;
        if (node->report.role == ROLE_PRIMARY)
            return node;
        node = lab_upstream_of(node);
    }
    return NULL;
}

void lab_note(struct lab *lab, const char *format, ...)
{
    struct buffer raw = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&raw, format, arguments);
    va_end(arguments);
    struct buffer text = {0};
    text_append_printable(&text, buffer_slice(&raw));

    int64_t at_ms = monotonic_ms() - lab->started_ms;
    json_t *event = json_pack("{sIsIss}", "number", (json_int_t)++lab->event_count, "at_ms",
                              (json_int_t)at_ms, "text", text_of(&text));
    if (!lab->quiet && lab->options.json)
        output_json_line(json_incref(event));
    else if (!lab->quiet)
        printf("%9.3f  %s\n", (double)at_ms / 1000, text_of(&text));
    json_array_append_new(lab->events, event);
    if (json_array_size(lab->events) > EVENTS_KEPT)
        json_array_remove(lab->events, 0);
    buffer_free(&raw);
    buffer_free(&text);
}

void lab_turn(struct lab *lab)
{
    ev_run(lab->loop, EVRUN_ONCE);
}

static void on_wake(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)timer, (void)events;
}

void lab_idle(struct lab *lab, int64_t length_ms)
{
    ev_timer wake;
    ev_timer_init(&wake, on_wake, (double)length_ms / 1000, 0);
    ev_now_update(lab->loop);
    ev_timer_start(lab->loop, &wake);
    while (ev_is_active(&wake))
        lab_turn(lab);
    ev_timer_stop(lab->loop, &wake);
}
