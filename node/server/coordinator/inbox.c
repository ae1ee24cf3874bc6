#include "node/server/coordinator/inbox.h"

#include "node/server/coordinator/fields.h"
#include "proto/memory.h"

enum notice_kind {
    NOTICE_SNAPSHOT,
    NOTICE_CHANGES,
    NOTICE_OUTCOME,
    NOTICE_TROUBLE
};

struct notice {
    enum notice_kind kind;
    json_t *entries;
    char *local_host;
    uint64_t id;
    enum transaction_outcome outcome;
};

static void add(struct inbox *inbox, struct notice notice)
{
    *BUFFER_PUSH(&inbox->notices, struct notice) = notice;
}

void inbox_add_snapshot(struct inbox *inbox, json_t *entries, const char *local_host)
{
    add(inbox, (struct notice){NOTICE_SNAPSHOT, entries,
                               .local_host = memory_copy_text(slice_of(local_host))});
}

void inbox_add_changes(struct inbox *inbox, json_t *entries)
{
    add(inbox, (struct notice){NOTICE_CHANGES, .entries = entries});
}

void inbox_add_outcome(struct inbox *inbox, uint64_t id, enum transaction_outcome outcome,
                       json_t *entries)
{
    add(inbox, (struct notice){NOTICE_OUTCOME, entries, .id = id, .outcome = outcome});
}

struct buffer *inbox_reset_trouble(struct inbox *inbox, enum trouble_source source)
{
    add(inbox, (struct notice){.kind = NOTICE_TROUBLE});
    inbox->troubles[source].len = 0;
    return &inbox->troubles[source];
}

static void tell_trouble(struct inbox *inbox, const struct coordinator_listener *listener)
{
    struct slice trouble = SLICE("");
    for (size_t i = 0; i < TROUBLE_SOURCE_COUNT && trouble.len == 0; i++)
        if (inbox->troubles[i].len > 0)
            trouble = buffer_slice(&inbox->troubles[i]);
    if (slice_equal(trouble, buffer_slice(&inbox->told_trouble)))
        return;
    inbox->told_trouble.len = 0;
    buffer_printf(&inbox->told_trouble, "%.*s", SLICE_FORMAT(trouble));
    listener->on_trouble(listener->context, inbox->told_trouble.data);
}

/* The entry lies in `bytes`. */
static struct coordinator_entry decode(const json_t *pair, size_t prefix_len, struct buffer *bytes)
{
    buffer_reserve(bytes, 1);
    field_append_bytes(pair, "key", bytes);
    size_t key_len = bytes->len;
    field_append_bytes(pair, "value", bytes);
    struct slice key = {bytes->data, key_len};
    return (struct coordinator_entry){
        .key = slice_after(key, prefix_len < key_len ? prefix_len : key_len),
        .value = slice_after(buffer_slice(bytes), key_len),
        .revision = field_revision(pair, "mod_revision"),
        .is_deleted = field_number(pair, "version") == 0,
    };
}

static void tell_entries(const struct notice *notice, const struct config *config,
                         const struct coordinator_listener *listener)
{
    size_t count = json_array_size(notice->entries);
    struct coordinator_entry *entries = memory_zeroed(count + 1, sizeof *entries);
    struct buffer *bytes = memory_zeroed(count + 1, sizeof *bytes);
    for (size_t i = 0; i < count; i++)
        entries[i] = decode(json_array_get(notice->entries, i),
                            strlen(config->coordinator_prefix) + 1, &bytes[i]);
    if (notice->kind == NOTICE_SNAPSHOT)
        listener->on_snapshot(listener->context, entries, count, slice_of(notice->local_host));
    else if (notice->kind == NOTICE_CHANGES)
        listener->on_changes(listener->context, entries, count);
    else
        listener->on_outcome(listener->context, notice->id, notice->outcome, entries, count);
    for (size_t i = 0; i < count; i++)
        buffer_free(&bytes[i]);
    free(bytes);
    free(entries);
}

static void drop_notices(struct inbox *inbox)
{
    struct notice *notices = BUFFER_ITEMS(&inbox->notices, struct notice);
    for (size_t i = 0; i < BUFFER_COUNT(&inbox->notices, struct notice); i++) {
        json_decref(notices[i].entries);
        free(notices[i].local_host);
    }
    buffer_free(&inbox->notices);
}

void inbox_deliver(struct inbox *inbox, const struct config *config,
                   const struct coordinator_listener *listener)
{
    for (size_t i = 0; i < BUFFER_COUNT(&inbox->notices, struct notice); i++) {
        struct notice notice = BUFFER_ITEMS(&inbox->notices, struct notice)[i];
        if (notice.kind == NOTICE_TROUBLE)
            tell_trouble(inbox, listener);
        else
            tell_entries(&notice, config, listener);
    }
    drop_notices(inbox);
}

void inbox_free(struct inbox *inbox)
{
    drop_notices(inbox);
    for (size_t i = 0; i < TROUBLE_SOURCE_COUNT; i++)
        buffer_free(&inbox->troubles[i]);
    buffer_free(&inbox->told_trouble);
}
