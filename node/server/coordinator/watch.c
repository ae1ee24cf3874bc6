#include "node/server/coordinator/watch.h"

#include "node/server/coordinator/fields.h"
#include "node/server/coordinator/timers.h"

#include <sys/param.h>

/* A change has this long to come through the stream. */
#define AUDIT_DELAY_S 0.2

enum {
    PAGE_ENTRIES = 128,
    READ_TIMEOUT_MS = 5000,
    /* After these, it is a trouble, and only the regular probes bring about another try. */
    QUICK_RETRIES = 2,
};

void watch_stop(struct watch *watch)
{
    call_cancel(&watch->page);
    for (size_t i = 0; i < SCOPE_COUNT; i++) {
        call_cancel(&watch->streams[i].events);
        call_cancel(&watch->streams[i].audit);
        ev_timer_stop(watch->gateway->loop, &watch->streams[i].audit_timer);
    }
    json_decref(watch->entries);
    watch->entries = NULL;
    watch->has_snapshot = false;
}

static void fail(struct watch *watch, const char *problem)
{
    struct gateway *gateway = watch->gateway;
    watch_stop(watch);
    if (++watch->failures <= QUICK_RETRIES)
        members_check(gateway->members);
    else
        buffer_printf(inbox_reset_trouble(&gateway->inbox, TROUBLE_WATCH),
                      "Cannot watch %s/ in etcd at %s: %s", gateway->config->coordinator_prefix,
                      members_chosen(gateway->members).url, problem);
}

static json_t *keys_of(const struct watch *watch, enum scope scope)
{
    const struct config *config = watch->gateway->config;
    struct buffer folder = {0};
    if (scope == SCOPE_RECORDS)
        buffer_printf(&folder, CLUSTER_KEY);
    else
        buffer_printf(&folder, REPORT_KEY_PREFIX "%s", config->shard);
    json_t *request = fields_of_folder(config->coordinator_prefix, buffer_slice(&folder));
    if (scope == SCOPE_RECORDS)
        json_object_set_new(request, "key",
                            field_from_key(config->coordinator_prefix, SLICE(CLUSTER_KEY)));
    buffer_free(&folder);
    return request;
}

/* The snapshot */

/* Revision 0, for the first page, is the present one. `last` is NULL for a scope's first. */
static void read_page(struct watch *watch, enum scope scope, const json_t *last)
{
    json_t *request = keys_of(watch, scope);
    json_object_set_new(request, "limit", field_from_number(PAGE_ENTRIES));
    json_object_set_new(request, "revision", field_from_number(watch->snapshot_revision));
    if (last != NULL) {
        struct buffer key = {0};
        field_append_bytes(last, "key", &key);
        buffer_append_byte(&key, '\0');
        json_object_set_new(request, "key", field_from_bytes(buffer_slice(&key)));
        buffer_free(&key);
    }
    watch->page_scope = scope;
    call_start(&watch->page, members_chosen(watch->gateway->members), "kv/range", request,
               READ_TIMEOUT_MS);
}

static void read_snapshot(struct watch *watch)
{
    watch_stop(watch);
    watch->entries = json_array();
    watch->snapshot_revision = watch->outcome_revision = 0;
    for (size_t i = 0; i < SCOPE_COUNT; i++)
        watch->streams[i].entry_count = 0;
    read_page(watch, SCOPE_RECORDS, NULL);
}

static void start_stream(struct watch_stream *stream)
{
    struct watch *watch = stream->watch;
    stream->revision = watch->snapshot_revision;
    stream->audited_revision = 0;
    json_t *request = keys_of(watch, stream->scope);
    json_object_set_new(request, "start_revision", field_from_number(stream->revision + 1));
    call_start(&stream->events, members_chosen(watch->gateway->members), "watch",
               json_pack("{so}", "create_request", request), 0);
}

static void finish_snapshot(struct watch *watch, const char *local_host)
{
    struct gateway *gateway = watch->gateway;
    gateway_note_revision(gateway, watch->snapshot_revision);
    inbox_add_snapshot(&gateway->inbox, watch->entries, local_host);
    watch->entries = NULL;
    watch->has_snapshot = true;
    for (size_t i = 0; i < SCOPE_COUNT; i++)
        start_stream(&watch->streams[i]);
    watch->on_snapshot(watch);
}

static void on_page(struct gateway_call *call, const struct call_answer *answer)
{
    struct watch *watch = CONTAINER_OF(call, struct watch, page);
    if (answer->fault != FAULT_NONE) {
        fail(watch, answer->problem);
        return;
    }
    if (watch->snapshot_revision == 0) {
        watch->snapshot_revision = answer->revision;
        watch->gateway->record_count = field_number(answer->json, "count");
    }
    json_t *pairs = json_object_get(answer->json, "kvs");
    size_t count = json_array_size(pairs);
    json_array_extend(watch->entries, pairs);
    watch->streams[watch->page_scope].entry_count += count;
    if (json_is_true(json_object_get(answer->json, "more")) && count > 0)
        read_page(watch, watch->page_scope, json_array_get(pairs, count - 1));
    else if (watch->page_scope == SCOPE_RECORDS)
        read_page(watch, SCOPE_REPORTS, NULL);
    /* To a listener that knows of a later transaction, the store would seem to have gone back. */
    else if (watch->outcome_revision > watch->snapshot_revision)
        read_snapshot(watch);
    else
        finish_snapshot(watch, answer->local_host);
}

/* The streams */

static void on_events(struct gateway_call *call, const struct call_answer *answer)
{
    struct watch_stream *stream = CONTAINER_OF(call, struct watch_stream, events);
    struct gateway *gateway = stream->watch->gateway;
    if (answer->fault != FAULT_NONE) {
        fail(stream->watch, answer->problem);
        return;
    }
    const json_t *events = json_object_get(answer->json, "events");
    json_t *changes = NULL;
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *pair = json_object_get(json_array_get(events, i), "kv");
        int64_t revision = field_revision(pair, "mod_revision");
        if (revision > stream->revision) {
            stream->revision = revision;
            changes = json_array();
            inbox_add_changes(&gateway->inbox, changes);
        }
        if (changes == NULL || revision < stream->revision)
            continue;
        json_array_append(changes, pair);
        uint64_t version = field_number(pair, "version");
        stream->entry_count += version == 1;
        stream->entry_count -= version == 0 && stream->entry_count > 0;
    }
    if (stream->scope == SCOPE_RECORDS)
        gateway->record_count = MAX(gateway->record_count, stream->entry_count);
    gateway_note_revision(gateway, stream->revision);
    if (!call_is_under_way(call))
        fail(stream->watch, "it ended its answer");
}

/* The audit. The store is also ahead after writes to keys that a stream is not told of. */

/* A stream that brings anything is alive, however far behind. The next probe looks again. */
static bool has_moved_on(struct watch_stream *stream)
{
    if (stream->revision != stream->revision_at_probe)
        stream->audited_revision = 0;
    return stream->audited_revision == 0;
}

static void on_audit_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct watch_stream *stream = CONTAINER_OF(timer, struct watch_stream, audit_timer);
    if (has_moved_on(stream))
        return;
    json_t *request = keys_of(stream->watch, stream->scope);
    json_object_set_new(request, "revision", field_from_number(stream->audited_revision));
    json_object_set_new(request, "min_mod_revision", field_from_number(stream->revision + 1));
    json_object_set_new(request, "keys_only", json_true());
    json_object_set_new(request, "limit", field_from_number(1));
    call_start(&stream->audit, members_chosen(stream->watch->gateway->members), "kv/range", request,
               READ_TIMEOUT_MS);
}

static void on_audit(struct gateway_call *call, const struct call_answer *answer)
{
    struct watch_stream *stream = CONTAINER_OF(call, struct watch_stream, audit);
    if (answer->fault != FAULT_NONE || has_moved_on(stream))
        stream->audited_revision = 0;
    /* The count is of the whole range, and so shows a deletion. */
    else if (json_array_size(json_object_get(answer->json, "kvs")) > 0 ||
             field_number(answer->json, "count") != stream->entry_count)
        fail(stream->watch, "changes do not arrive");
}

static bool is_under_audit(const struct watch_stream *stream)
{
    return ev_is_active(&stream->audit_timer) || call_is_under_way(&stream->audit);
}

static void audit_if_behind(struct watch_stream *stream, int64_t revision)
{
    struct gateway *gateway = stream->watch->gateway;
    if (revision <= stream->revision || revision <= stream->audited_revision)
        return;
    stream->audited_revision = revision;
    stream->revision_at_probe = stream->revision;
    timer_restart(gateway->loop, &stream->audit_timer, gateway_patience_s(gateway, AUDIT_DELAY_S));
}

void watch_take_news(struct watch *watch, struct probe_news news)
{
    if (news.has_moved || news.is_other_store ||
        (!watch->has_snapshot && !call_is_under_way(&watch->page))) {
        read_snapshot(watch);
        return;
    }
    if (!watch->has_snapshot || is_under_audit(&watch->streams[SCOPE_RECORDS]) ||
        is_under_audit(&watch->streams[SCOPE_REPORTS]))
        return;
    if (watch->failures > QUICK_RETRIES)
        inbox_reset_trouble(&watch->gateway->inbox, TROUBLE_WATCH);
    watch->failures = 0;
    for (size_t i = 0; i < SCOPE_COUNT; i++)
        audit_if_behind(&watch->streams[i], news.revision);
}

void watch_init(struct watch *watch, struct gateway *gateway, void (*on_snapshot)(struct watch *))
{
    *watch = (struct watch){gateway, on_snapshot, .page.report = on_page};
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++) {
        watch->streams[scope] = (struct watch_stream){watch, scope, .events.report = on_events,
                                                      .audit.report = on_audit};
        ev_init(&watch->streams[scope].audit_timer, on_audit_timer);
    }
}
