#include "tools/lab/cluster/status_table.h"

#include "tools/common/duration.h"
#include "tools/lab/cluster/status.h"

#include <inttypes.h>
#include <stdio.h>

static void print_figure(const json_t *node, const char *name, const char *unit)
{
    char text[32] = "-";
    if (json_is_integer(json_object_get(node, name)))
        snprintf(text, sizeof text, "%" PRId64 "%s", status_number(node, name), unit);
    printf(" %9s", text);
}

static void list_names(struct buffer *list, const char *label, const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        buffer_printf(list, "%s %s", i == 0 ? label : "",
                      json_string_value(json_array_get(names, i)));
}

static void list_length(struct buffer *list, const char *label, int64_t length_ms)
{
    if (length_ms != 0)
        buffer_printf(list, ", %s %s", label, duration_format(length_ms).text);
}

static void list_client_faults(struct buffer *list, const json_t *faults)
{
    list_length(list, "delay", status_number(faults, "delay_ms"));
    if (status_number(faults, "bytes_per_second") != 0)
        buffer_printf(list, ", throttle %" PRId64 "b/s", status_number(faults, "bytes_per_second"));
    if (json_is_true(json_object_get(faults, "stalled")))
        buffer_printf(list, ", stall");
    if (status_number(faults, "replies_to_lose") != 0)
        buffer_printf(list, ", lose-reply %" PRId64, status_number(faults, "replies_to_lose"));
    const char *error = status_text(faults, "error");
    if (*error != '\0')
        buffer_printf(list, ", reject %.*s", (int)strcspn(error, " "), error);
}

static void print_faults(const json_t *node)
{
    static const char *const flags[] = {"partitioned", "cut", "paused"};
    const json_t *faults = json_object_get(node, "faults");
    struct buffer list = {0};
    list_length(&list, "lag", status_number(faults, "lag_ms"));
    list_length(&list, "skew", status_number(faults, "skew_ms"));
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (json_is_true(json_object_get(faults, flags[i])))
            buffer_printf(&list, ", %s", flags[i]);
    list_names(&list, ", nothing to", json_object_get(faults, "blocked_to"));
    list_names(&list, ", nothing from", json_object_get(faults, "blocked_from"));
    list_client_faults(&list, json_object_get(faults, "clients"));
    if (strcmp(status_text(node, "state"), "unresponsive") == 0)
        buffer_printf(&list, ", does not answer");
    if (*status_text(node, "crash") != '\0' && status_number(node, "pid") == 0)
        buffer_printf(&list, ", %s", status_text(node, "crash"));
    printf("  %s\n", list.len > 0 ? list.data + 2 : "-");
    buffer_free(&list);
}

static void print_membership(const json_t *node)
{
    const json_t *membership = json_object_get(node, "membership");
    printf(" %-5s %-7s", *status_text(node, "shard") != '\0' ? status_text(node, "shard") : "-",
           membership == NULL                                     ? "-"
           : json_is_true(json_object_get(membership, "in_sync")) ? "yes"
                                                                  : "no");
}

static void print_rows(const json_t *nodes, bool is_coordinated)
{
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        const char *follows = status_text(node, "follows");
        const char *link = status_text(node, "link");
        printf("%-5s %-6" PRId64 " %-9s %-8s %-5s", status_text(node, "name"),
               status_number(node, "port"), status_text(node, "role"),
               *follows != '\0' ? follows : "-", *link != '\0' ? link : "-");
        if (is_coordinated)
            print_membership(node);
        print_figure(node, "lag_ms", " ms");
        print_figure(node, "keys", "");
        print_faults(node);
    }
}

static void print_slots(const json_t *shard)
{
    const json_t *ranges = json_object_get(shard, "slots");
    printf("Shard %s has %s", status_text(shard, "name"),
           json_array_size(ranges) > 0 ? "slots" : "no slots");
    for (size_t i = 0; i < json_array_size(ranges); i++)
        printf(" %lld-%lld", json_integer_value(json_array_get(json_array_get(ranges, i), 0)),
               json_integer_value(json_array_get(json_array_get(ranges, i), 1)));
    puts(".");
}

static void print_remarks(const json_t *status)
{
    const json_t *shards = json_object_get(status, "shards");
    for (size_t i = 0; i < json_array_size(shards); i++)
        print_slots(json_array_get(shards, i));
    const json_t *nodes = json_object_get(status, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        const char *trouble = status_text(json_object_get(node, "membership"), "trouble");
        if (*trouble != '\0')
            printf("%s: %s\n", status_text(node, "name"), trouble);
    }
    const json_t *clients = json_object_get(status, "clients");
    for (size_t i = 0; i < json_array_size(clients); i++) {
        struct buffer list = {0};
        list_client_faults(&list, json_array_get(clients, i));
        printf("Clients named %s:%s\n", status_text(json_array_get(clients, i), "name"),
               list.data + 1);
        buffer_free(&list);
    }
    if (status_number(status, "advanced_ms") != 0)
        printf("Time has been advanced by %s.\n",
               duration_format(status_number(status, "advanced_ms")).text);
}

void status_print(const json_t *status)
{
    bool is_coordinated = status_is_coordinated(status);
    printf("%-5s %-6s %-9s %-8s %-5s%s %9s %9s  %s\n", "NODE", "PORT", "ROLE", "FOLLOWS", "LINK",
           is_coordinated ? " SHARD IN-SYNC" : "", "LAG", "KEYS", "FAULTS");
    print_rows(json_object_get(status, "nodes"), is_coordinated);
    print_rows(json_object_get(status, "sentinels"), is_coordinated);
    print_rows(json_object_get(status, "etcd"), is_coordinated);
    print_remarks(status);
}
