#include "proto/sentinel.h"

#include <stdio.h>
#include <sys/param.h>

#define ADDRESS(address) SLICE_FORMAT((address).host), (address).port

enum {
    COMMON_PAIRS = 5,
    SHOWN_BYTES_MAX = 128,
};

void sentinel_format_switch(struct buffer *message, const char *name,
                            struct sentinel_address former, struct sentinel_address successor)
{
    buffer_printf(message, "%s %.*s %d %.*s %d", name, ADDRESS(former), ADDRESS(successor));
}

void sentinel_format_replica(struct buffer *message, const char *name,
                             struct sentinel_address replica, struct sentinel_address primary)
{
    buffer_printf(message, "slave %.*s:%d %.*s %d @ %s %.*s %d", ADDRESS(replica), ADDRESS(replica),
                  name, ADDRESS(primary));
}

static void pair(struct reply *out, const char *name, struct slice value)
{
    reply_text(out, name);
    reply_bulk(out, value);
}

static void number_pair(struct reply *out, const char *name, int64_t value)
{
    reply_text(out, name);
    reply_bulk_integer(out, value);
}

/* Without a name, it goes by its address. */
static void begin_node(struct reply *out, const struct sentinel_node *node, const char *name,
                       const char *role, size_t further_pairs)
{
    reply_map(out, COMMON_PAIRS + further_pairs);
    struct buffer text = {0};
    buffer_printf(&text, "%.*s:%d", ADDRESS(node->address));
    pair(out, "name", name != NULL ? slice_of(name) : buffer_slice(&text));
    pair(out, "ip", node->address.host);
    number_pair(out, "port", node->address.port);
    pair(out, "runid", slice_of(node->run_id));
    text.len = 0;
    buffer_printf(&text, "%s%s%s", node->is_down ? "s_down," : "", role,
                  node->is_disconnected ? ",disconnected" : "");
    pair(out, "flags", buffer_slice(&text));
    buffer_free(&text);
}

static void role_pair(struct reply *out, const struct sentinel_node *node)
{
    pair(out, "role-reported", node->reports_primary ? SLICE("master") : SLICE("slave"));
}

static int64_t count_of(const struct buffer *nodes)
{
    return (int64_t)BUFFER_COUNT(nodes, struct sentinel_node);
}

static void answer_primary(const struct sentinel_service *service, struct reply *out)
{
    struct sentinel_node primary = service->primary;
    primary.is_down |= service->is_in_doubt;
    begin_node(out, &primary, service->name, "master", 5);
    role_pair(out, &primary);
    number_pair(out, "config-epoch", (int64_t)service->epoch);
    number_pair(out, "num-slaves", count_of(&service->replicas));
    number_pair(out, "num-other-sentinels", count_of(&service->sentinels));
    number_pair(out, "quorum", 1);
}

static void answer_address(const struct sentinel_service *service, struct reply *out)
{
    if (service->is_in_doubt) {
        reply_null_array(out);
        return;
    }
    reply_array(out, 2);
    reply_bulk(out, service->primary.address.host);
    reply_bulk_integer(out, service->primary.address.port);
}

static void answer_replicas(const struct sentinel_service *service, struct reply *out)
{
    reply_array(out, (size_t)count_of(&service->replicas));
    for (int64_t i = 0; i < count_of(&service->replicas); i++) {
        const struct sentinel_node *node =
            &BUFFER_ITEMS(&service->replicas, struct sentinel_node)[i];
        begin_node(out, node, NULL, "slave", 6);
        role_pair(out, node);
        pair(out, "master-link-status", node->link_is_up ? SLICE("ok") : SLICE("err"));
        pair(out, "master-host", node->upstream.host);
        number_pair(out, "master-port", node->upstream.port);
        number_pair(out, "slave-priority", node->priority);
        number_pair(out, "slave-repl-offset", node->offset);
    }
}

static void answer_sentinels(const struct sentinel_service *service, struct reply *out)
{
    reply_array(out, (size_t)count_of(&service->sentinels));
    for (int64_t i = 0; i < count_of(&service->sentinels); i++)
        begin_node(out, &BUFFER_ITEMS(&service->sentinels, struct sentinel_node)[i], NULL,
                   "sentinel", 0);
}

static void answer_quorum(const struct sentinel_service *service, struct reply *out)
{
    char text[64];
    snprintf(text, sizeof text, "OK %d usable Sentinels", (int)count_of(&service->sentinels) + 1);
    reply_status(out, text);
}

typedef void answer_fn(const struct sentinel_service *service, struct reply *out);

static void answer_for(const struct sentinel_source *source, size_t index, answer_fn *answer,
                       struct reply *out)
{
    struct sentinel_service service = {.name = source->name_of(source->context, index)};
    source->describe(source->context, index, &service);
    answer(&service, out);
    buffer_free(&service.replicas);
    buffer_free(&service.sentinels);
}

static void list_primaries(const struct sentinel_source *source, struct reply *out)
{
    size_t mark = out->bytes.len;
    size_t count = 0;
    for (size_t i = 0; i < source->count; i++) {
        if (source->name_of(source->context, i) == NULL)
            continue;
        answer_for(source, i, answer_primary, out);
        count++;
    }
    reply_aggregate_at(out, mark, AGGREGATE_ARRAY, count);
}

/* `answer` is NULL for FAILOVER. */
static void answer_by_name(const struct sentinel_source *source, struct slice name,
                           answer_fn *answer, struct reply *out)
{
    for (size_t i = 0; i < source->count; i++) {
        const char *known = source->name_of(source->context, i);
        if (known == NULL || !slice_equal(name, slice_of(known)))
            continue;
        if (answer != NULL)
            answer_for(source, i, answer, out);
        else
            source->fail_over(source->context, out);
        return;
    }
    if (answer == answer_address)
        reply_null_array(out);
    else
        reply_error(out, "ERR No such master with that name");
}

static const struct {
    const char *name;
    answer_fn *answer;
} QUERIES[] = {
    {"get-master-addr-by-name", answer_address},
    {"get-primary-addr-by-name", answer_address},
    {"master", answer_primary},
    {"primary", answer_primary},
    {"replicas", answer_replicas},
    {"slaves", answer_replicas},
    {"sentinels", answer_sentinels},
    {"ckquorum", answer_quorum},
    {"failover", NULL},
};

void sentinel_answer(const struct sentinel_source *source, const struct slice *argv, size_t argc,
                     struct reply *out)
{
    struct slice query = argc > 1 ? argv[1] : SLICE("");
    if (argc == 2 && (slice_is(query, "masters") || slice_is(query, "primaries"))) {
        list_primaries(source, out);
        return;
    }
    for (size_t i = 0; argc == 3 && i < COUNT_OF(QUERIES); i++) {
        if (slice_is(query, QUERIES[i].name)) {
            answer_by_name(source, argv[2], QUERIES[i].answer, out);
            return;
        }
    }
    query.len = MIN(query.len, SHOWN_BYTES_MAX);
    reply_errorf(out, "ERR unknown subcommand or wrong number of arguments for '%.*s'",
                 SLICE_FORMAT(query));
}
