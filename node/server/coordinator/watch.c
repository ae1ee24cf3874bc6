#include "node/server/coordinator/watch.h"

#include "node/server/coordinator/fields.h"
#include "node/server/coordinator/timers.h"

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
    call_cancel(&watch->stream);
    call_cancel(&watch->audit);
    ev_timer_stop(watch->gateway->loop, &watch->audit_timer);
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

static json_t *all_keys(const struct watch *watch)
{
    return fields_of_prefix(watch->gateway->config->coordinator_prefix);
}

/* The snapshot */

/* Revision 0, for the first page, is the present one. */
static void read_page(struct watch *watch)
{
    json_t *request = all_keys(watch);
    json_object_set_new(request, "limit", field_from_number(PAGE_ENTRIES));
    json_object_set_new(request, "revision", field_from_number(watch->revision));
    size_t count = json_array_size(watch->entries);
    if (count > 0) {
        struct buffer key = {0};
        field_append_bytes(json_array_get(watch->entries, count - 1), "key", &key);
        buffer_append_byte(&key, '\0');
        json_object_set_new(request, "key", field_from_bytes(buffer_slice(&key)));
        buffer_free(&key);
    }
    call_start(&watch->page, members_chosen(watch->gateway->members), "kv/range", request,
               READ_TIMEOUT_MS);
}

static void read_snapshot(struct watch *watch)
{
    watch_stop(watch);
    watch->entries = json_array();
    watch->revision = watch->audited_revision = watch->outcome_revision = 0;
    read_page(watch);
}

static void finish_snapshot(struct watch *watch, const char *local_host)
{
    struct gateway *gateway = watch->gateway;
    gateway->entry_count = json_array_size(watch->entries);
    gateway_note_revision(gateway, watch->revision);
    inbox_add_snapshot(&gateway->inbox, watch->entries, local_host);
    watch->entries = NULL;
    watch->has_snapshot = true;
    json_t *request = all_keys(watch);
    json_object_set_new(request, "start_revision", field_from_number(watch->revision + 1));
    call_start(&watch->stream, members_chosen(gateway->members), "watch",
               json_pack("{so}", "create_request", request), 0);
    watch->on_snapshot(watch);
}

static void on_page(struct gateway_call *call, const struct call_answer *answer)
{
    struct watch *watch = CONTAINER_OF(call, struct watch, page);
    if (answer->fault != FAULT_NONE) {
        fail(watch, answer->problem);
        return;
    }
    if (watch->revision == 0)
        watch->revision = answer->revision;
    json_t *pairs = json_object_get(answer->json, "kvs");
    json_array_extend(watch->entries, pairs);
    if (json_is_true(json_object_get(answer->json, "more")) && json_array_size(pairs) > 0)
        read_page(watch);
    /* To a listener that knows of a later transaction, the store would seem to have gone back. */
    else if (watch->outcome_revision > watch->revision)
        read_snapshot(watch);
    else
        finish_snapshot(watch, answer->local_host);
}

/* The stream */

static void on_events(struct gateway_call *call, const struct call_answer *answer)
{
    struct watch *watch = CONTAINER_OF(call, struct watch, stream);
    struct gateway *gateway = watch->gateway;
    if (answer->fault != FAULT_NONE) {
        fail(watch, answer->problem);
        return;
    }
    const json_t *events = json_object_get(answer->json, "events");
    json_t *changes = NULL;
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *pair = json_object_get(json_array_get(events, i), "kv");
        int64_t revision = field_revision(pair, "mod_revision");
        if (revision > watch->revision) {
            watch->revision = revision;
            changes = json_array();
            inbox_add_changes(&gateway->inbox, changes);
        }
        if (changes == NULL || revision < watch->revision)
            continue;
        json_array_append(changes, pair);
        uint64_t version = field_number(pair, "version");
        gateway->entry_count += version == 1;
        gateway->entry_count -= version == 0 && gateway->entry_count > 0;
    }
    gateway_note_revision(gateway, watch->revision);
    if (!call_is_under_way(call))
        fail(watch, "it ended its answer");
}

/* The audit. The store is also ahead when others than lapse have written to it. */

static void on_audit_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct watch *watch = CONTAINER_OF(timer, struct watch, audit_timer);
    if (watch->revision >= watch->audited_revision)
        return;
    watch->revision_at_audit = watch->revision;
    json_t *request = all_keys(watch);
    json_object_set_new(request, "revision", field_from_number(watch->audited_revision));
    json_object_set_new(request, "min_mod_revision", field_from_number(watch->revision + 1));
    json_object_set_new(request, "keys_only", json_true());
    json_object_set_new(request, "limit", field_from_number(1));
    call_start(&watch->audit, members_chosen(watch->gateway->members), "kv/range", request,
               READ_TIMEOUT_MS);
}

static void on_audit(struct gateway_call *call, const struct call_answer *answer)
{
    struct watch *watch = CONTAINER_OF(call, struct watch, audit);
    if (answer->fault != FAULT_NONE || watch->revision != watch->revision_at_audit)
        watch->audited_revision = 0;
    /* The count is of the whole range, and so shows a deletion. */
    else if (json_array_size(json_object_get(answer->json, "kvs")) > 0 ||
             field_number(answer->json, "count") != watch->gateway->entry_count)
        fail(watch, "changes do not arrive");
}

void watch_take_news(struct watch *watch, struct probe_news news)
{
    if (news.has_moved || news.is_other_store ||
        (!watch->has_snapshot && !call_is_under_way(&watch->page))) {
        read_snapshot(watch);
        return;
    }
    if (!watch->has_snapshot || ev_is_active(&watch->audit_timer) ||
        call_is_under_way(&watch->audit))
        return;
    if (watch->failures > QUICK_RETRIES)
        inbox_reset_trouble(&watch->gateway->inbox, TROUBLE_WATCH);
    watch->failures = 0;
    if (news.revision > watch->revision && news.revision > watch->audited_revision) {
        watch->audited_revision = news.revision;
        timer_restart(watch->gateway->loop, &watch->audit_timer, AUDIT_DELAY_S);
    }
}

void watch_init(struct watch *watch, struct gateway *gateway, void (*on_snapshot)(struct watch *))
{
    *watch = (struct watch){gateway, on_snapshot, .page.report = on_page,
                            .stream.report = on_events, .audit.report = on_audit};
    ev_init(&watch->audit_timer, on_audit_timer);
}
