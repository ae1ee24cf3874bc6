#include "tools/lab/cluster/lab.h"

#include "tools/common/duration.h"
#include "tools/common/text.h"

#include <stdio.h>

enum {
    EVENTS_KEPT = 100
};

struct node *lab_find_node(struct lab *lab, const char *name, struct failure *failure)
{
    if (strcasecmp(name, "primary") == 0)
        return lab->primary;
    for (EACH_PROCESS(node, lab))
        if (strcasecmp(name, node->name) == 0)
            return node;
    failure_set(failure, "unknown node '%s': this lab has n1 to n%zu%s", name, lab->node_count,
                lab->sentinel_count > 0 ? " and s1 to s3" : "");
    return NULL;
}

struct node *lab_upstream_of(const struct node *node)
{
    int port = node->report.upstream_port;
    for (EACH_NODE(upstream, node->lab))
        if (port == upstream->port || port == upstream->relay.port)
            return upstream;
    return NULL;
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
    if (!lab->quiet)
        printf("%9.3f  %s\n", (double)at_ms / 1000, text_of(&text));
    json_array_append_new(lab->events,
                          json_pack("{sIsIss}", "number", (json_int_t)++lab->event_count, "at_ms",
                                    (json_int_t)at_ms, "text", text_of(&text)));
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
