#include "tools/lab/cluster/status.h"

#include "tools/common/duration.h"
#include "tools/common/text.h"
#include "tools/lab/base/loopback.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static json_t *figure(int64_t value, bool known)
{
    return known && value >= 0 ? json_integer(value) : json_null();
}

static json_t *path_text(const char *path)
{
    struct buffer text = {0};
    text_append_printable(&text, slice_of(path));
    json_t *string = json_string(text_of(&text));
    buffer_free(&text);
    return string;
}

static const char *role_name(const struct node *node)
{
    if (node->report.received_ms == 0)
        return "down";
    if (node->is_sentinel)
        return "sentinel";
    return node->report.role == ROLE_PRIMARY ? "primary" : "replica";
}

static json_t *describe_faults(const struct node *node)
{
    return json_pack("{sIsbsbsbsI}", "lag_ms", (json_int_t)node->faults.lag_ms, "partitioned",
                     node->faults.partitioned, "cut", node->faults.cut, "paused", node->paused,
                     "skew_ms", (json_int_t)node->skew_ms);
}

static json_t *describe_node(const struct node *node)
{
    const struct report *report = &node->report;
    const struct node *upstream = lab_upstream_of(node);
    json_t *object =
        json_pack("{sssisssoss?soss?so}", "name", node->name, "port", node->port, "role",
                  role_name(node), "pid", figure(node->pid, node->pid != 0), "follows",
                  upstream != NULL ? upstream->name : NULL, "faults", describe_faults(node),
                  "crash", node->crash[0] != '\0' ? node->crash : NULL, "log",
                  path_text(path_join(node->folder.text, "log").text));
    if (node->is_sentinel)
        return object;
    bool known = report->received_ms != 0;
    bool is_replica = report->role == ROLE_REPLICA;
    json_object_update_new(
        object, json_pack("{siss?sosososo}", "link_port", node->relay.port, "link",
                          is_replica ? (report->link_up ? "up" : "down") : NULL, "lag_ms",
                          figure(report->lag_ms, known && !(is_replica && node->paused)), "offset",
                          figure(report->offset, known), "keys", figure(report->keys, known),
                          "overdue_keys", figure(report->overdue_keys, known)));
    return object;
}

static const char *failover_name(const struct options *options)
{
    if (options->sentinel)
        return "sentinel";
    return options->no_failover ? "manual" : "lab";
}

json_t *status_describe(struct lab *lab)
{
    json_t *nodes = json_array();
    json_t *sentinels = json_array();
    for (EACH_PROCESS(node, lab))
        json_array_append_new(node->is_sentinel ? sentinels : nodes, describe_node(node));
    return json_pack(
        "{sososs?sssbsssssiso*siso}", "nodes", nodes, "sentinels", sentinels, "primary",
        lab->primary->pid != 0 ? lab->primary->name : NULL, "server", lab->programs.title,
        "is_lapse", lab->programs.is_lapse, "failover", failover_name(&lab->options), "service",
        lab->options.name, "sentinel_port", lab->sentinel_port, "page",
        lab->page_port != 0 ? json_sprintf("http://" LOOPBACK ":%d/", lab->page_port) : NULL, "pid",
        (int)getpid(), "dir", path_text(lab->folder.path.text));
}

const char *status_text(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text != NULL ? text : "";
}

int64_t status_number(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

const json_t *status_find_node(const json_t *status, const char *name)
{
    if (strcasecmp(name, "primary") == 0)
        name = status_text(status, "primary");
    const json_t *lists[] = {json_object_get(status, "nodes"),
                             json_object_get(status, "sentinels")};
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (size_t i = 0; i < json_array_size(lists[list]); i++)
            if (strcasecmp(name, status_text(json_array_get(lists[list], i), "name")) == 0)
                return json_array_get(lists[list], i);
    return NULL;
}

static void print_figure(const json_t *node, const char *name, const char *unit)
{
    char text[32] = "-";
    if (json_is_integer(json_object_get(node, name)))
        snprintf(text, sizeof text, "%" PRId64 "%s", status_number(node, name), unit);
    printf(" %9s", text);
}

static void print_faults(const json_t *node)
{
    static const char *const flags[] = {"partitioned", "cut", "paused"};
    const json_t *faults = json_object_get(node, "faults");
    struct buffer list = {0};
    if (status_number(faults, "lag_ms") != 0)
        buffer_printf(&list, ", lag %s", duration_format(status_number(faults, "lag_ms")).text);
    if (status_number(faults, "skew_ms") != 0)
        buffer_printf(&list, ", skew %s", duration_format(status_number(faults, "skew_ms")).text);
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (json_is_true(json_object_get(faults, flags[i])))
            buffer_printf(&list, ", %s", flags[i]);
    if (*status_text(node, "crash") != '\0' && status_number(node, "pid") == 0)
        buffer_printf(&list, ", %s", status_text(node, "crash"));
    printf("  %s\n", list.len > 0 ? list.data + 2 : "-");
    buffer_free(&list);
}

static void print_rows(const json_t *nodes)
{
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        const char *follows = status_text(node, "follows");
        const char *link = status_text(node, "link");
        printf("%-5s %-6" PRId64 " %-9s %-8s %-5s", status_text(node, "name"),
               status_number(node, "port"), status_text(node, "role"),
               *follows != '\0' ? follows : "-", *link != '\0' ? link : "-");
        print_figure(node, "lag_ms", " ms");
        print_figure(node, "keys", "");
        print_faults(node);
    }
}

void status_print(const json_t *status)
{
    printf("%-5s %-6s %-9s %-8s %-5s %9s %9s  %s\n", "NODE", "PORT", "ROLE", "FOLLOWS", "LINK",
           "LAG", "KEYS", "FAULTS");
    print_rows(json_object_get(status, "nodes"));
    print_rows(json_object_get(status, "sentinels"));
}
