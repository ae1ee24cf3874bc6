#include "node/clients/auth/acl_log.h"

#include "node/clients/diagnostics/listing.h"
#include "proto/field.h"
#include "proto/memory.h"

enum {
    REPEAT_WITHIN_MS = 60000,
    REPEAT_WITHIN_ENTRIES = 10,
    TEXT_LEN_MAX = 1024, /* a denied client must not be able to park large keys here */
};

struct denial_record {
    TAILQ_ENTRY(denial_record) in_log;
    int64_t id;
    int64_t count;
    enum acl_reason reason;
    const char *context;
    struct buffer object;
    struct buffer user_name;
    struct buffer client;
    int64_t created_ms;
    int64_t updated_ms;
};

struct acl_log {
    TAILQ_HEAD(denial_records, denial_record) records;
    size_t count;
    int64_t next_id;
};

struct acl_log *acl_log_create(void)
{
    struct acl_log *log = memory_zeroed(1, sizeof *log);
    TAILQ_INIT(&log->records);
    return log;
}

void acl_log_destroy(struct acl_log *log)
{
    acl_log_trim(log, 0);
    free(log);
}

static struct slice shortened(struct slice text)
{
    return (struct slice){text.data, text.len < TEXT_LEN_MAX ? text.len : TEXT_LEN_MAX};
}

static const char *context_of(const struct call *call)
{
    if (call->origin == ORIGIN_SCRIPT)
        return "lua";
    bool queued = call->origin == ORIGIN_TRANSACTION || call->client->transaction.open;
    return queued ? "multi" : "toplevel";
}

void acl_log_add(struct acl_log *log, const struct call *call, enum acl_reason reason,
                 struct slice user_name, struct slice object)
{
    int64_t now_ms = call->client->clients->state->wall_us / 1000;
    const char *context = context_of(call);
    struct denial_record *record = TAILQ_FIRST(&log->records);
    for (size_t seen = 1; record != NULL; seen++) {
        if (record->reason == reason && strcmp(record->context, context) == 0 &&
            now_ms - record->updated_ms <= REPEAT_WITHIN_MS &&
            slice_equal(buffer_slice(&record->object), shortened(object)) &&
            slice_equal(buffer_slice(&record->user_name), shortened(user_name)))
            break;
        record = seen < REPEAT_WITHIN_ENTRIES ? TAILQ_NEXT(record, in_log) : NULL;
    }
    if (record != NULL) {
        TAILQ_REMOVE(&log->records, record, in_log);
    } else {
        record = memory_allocate(sizeof *record);
        *record = (struct denial_record){
            .id = log->next_id++, .reason = reason, .context = context, .created_ms = now_ms};
        buffer_append(&record->object, shortened(object));
        buffer_append(&record->user_name, shortened(user_name));
        log->count++;
    }
    record->count++;
    record->updated_ms = now_ms;
    record->client.len = 0;
    client_describe(call->client, &record->client);
    TAILQ_INSERT_HEAD(&log->records, record, in_log);
    acl_log_trim(log, call->host->config->acllog_max_len);
}

void acl_log_trim(struct acl_log *log, size_t count)
{
    struct denial_record *oldest = TAILQ_LAST(&log->records, denial_records);
    for (; log->count > count; log->count--) {
        struct denial_record *newer = TAILQ_PREV(oldest, denial_records, in_log);
        TAILQ_REMOVE(&log->records, oldest, in_log);
        buffer_free(&oldest->object);
        buffer_free(&oldest->user_name);
        buffer_free(&oldest->client);
        free(oldest);
        oldest = newer;
    }
}

static void reply_record(struct reply *reply, const struct denial_record *record, int64_t now_ms)
{
    static const char *const reasons[] = {[DENIED_AUTH] = "auth",
                                          [DENIED_DATABASE] = "database",
                                          [DENIED_COMMAND] = "command",
                                          [DENIED_KEY] = "key",
                                          [DENIED_CHANNEL] = "channel"};
    reply_map(reply, 10);
    field_integer(reply, "count", record->count);
    field_text(reply, "reason", reasons[record->reason]);
    field_text(reply, "context", record->context);
    field_bulk(reply, "object", buffer_slice(&record->object));
    field_bulk(reply, "username", buffer_slice(&record->user_name));
    field_double(reply, "age-seconds", (double)(now_ms - record->updated_ms) / 1000);
    field_bulk(reply, "client-info", buffer_slice(&record->client));
    field_integer(reply, "entry-id", record->id);
    field_integer(reply, "timestamp-created", record->created_ms);
    field_integer(reply, "timestamp-last-updated", record->updated_ms);
}

void acl_log_reply(const struct acl_log *log, struct call *call, size_t count)
{
    count = count < log->count ? count : log->count;
    reply_array(call->reply, count);
    const struct denial_record *each = TAILQ_FIRST(&log->records);
    for (; count > 0; count--, each = TAILQ_NEXT(each, in_log))
        reply_record(call->reply, each, call->client->clients->state->wall_us / 1000);
}
