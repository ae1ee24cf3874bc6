#include "node/types/members/commands/collection.h"

#include "node/types/call/scan.h"

#include <stdlib.h>
#include <sys/param.h>

void list_name(void *reply, const struct member *member)
{
    reply_bulk(reply, member->name);
}

void list_value(void *reply, const struct member *member)
{
    reply_bulk(reply, member->value);
}

void list_name_and_value(void *reply, const struct member *member)
{
    reply_bulk(reply, member->name);
    reply_bulk(reply, member->value);
}

void list_value_pair(void *reply, const struct member *member)
{
    reply_array(reply, 2);
    list_name_and_value(reply, member);
}

void list_name_and_score(void *reply, const struct member *member)
{
    reply_bulk(reply, member->name);
    reply_double(reply, member->score);
}

void list_score_pair(void *reply, const struct member *member)
{
    reply_array(reply, 2);
    list_name_and_score(reply, member);
}

member_fn *collection_begin(struct reply *reply, enum value_type type, size_t count,
                            bool with_details)
{
    reply_array(reply, with_details && !reply->resp3 ? 2 * count : count);
    if (!with_details)
        return list_name;
    if (type == TYPE_HASH)
        return reply->resp3 ? list_value_pair : list_name_and_value;
    return reply->resp3 ? list_score_pair : list_name_and_score;
}

void collection_reply_all(struct call *call, const struct key_ref *ref, enum aggregate kind,
                          member_fn *list)
{
    size_t size = collection_size(ref);
    call_expect(call, size);
    reply_aggregate(call->reply, kind, size);
    if (size > 0)
        members_each(ref->entry, key_hiding_time(ref->store), list, call->reply);
}

bool collection_replace(struct call *call, struct slice key, enum value_type type, size_t count,
                        struct key_ref *ref)
{
    reply_integer(call->reply, (int64_t)count);
    *ref = call_find(call, key);
    if (count > 0)
        key_create(ref, type, NO_DEADLINE);
    else if (ref->entry != NULL)
        key_delete(ref, EVENT_DEL);
    return count > 0;
}

void collection_count(struct call *call, enum value_type type)
{
    struct key_ref ref;
    if (call_find_typed(call, call->argv[1], type, &ref))
        reply_integer(call->reply, (int64_t)collection_size(&ref));
}

void collection_remove(struct call *call, enum value_type type, enum event event)
{
    struct edit edit = {.event = event};
    if (!call_find_typed(call, call->argv[1], type, &edit.ref))
        return;
    for (size_t i = 2; i < call->argc; i++) {
        struct member member;
        collection_look_ahead(call, &edit.ref, 2, i, 1);
        if (members_get(&edit.ref, call->argv[i], &member))
            edit_remove(&edit, &member, i + 1 == call->argc);
    }
    edit_end(&edit);
    reply_integer(call->reply, (int64_t)edit.count);
}

/* A negative count can ask for any amount of reply from a single member. */
struct bounded_list {
    struct reply *reply;
    member_fn *list;
    size_t len_max;
};

static void list_within_bound(void *context, const struct member *member)
{
    const struct bounded_list *bounded = context;
    if (bounded->reply->bytes.len <= bounded->len_max)
        bounded->list(bounded->reply, member);
}

/* mark is where the reply starts. */
static void draw_with_repeats(struct call *call, const struct entry *entry, struct draw draw,
                              member_fn *list, size_t mark)
{
    enum {
        BATCH = 4096,
        ELEMENT_BYTES_MIN = 6
    };
    size_t bytes_max = call->host->config->proto_max_bulk_len;
    struct bounded_list bounded = {call->reply, list, mark + bytes_max};
    bool fits = draw.count <= bytes_max / ELEMENT_BYTES_MIN;
    for (size_t left = draw.count; fits && left > 0; left -= draw.count) {
        draw.count = MIN(left, BATCH);
        members_draw(entry, draw, list_within_bound, &bounded);
        fits = call->reply->bytes.len <= bounded.len_max;
    }
    if (!fits) {
        call->reply->bytes.len = mark;
        call_fail(call, "ERR value is out of range, the reply would exceed proto-max-bulk-len");
    }
}

static bool parse_draw(struct call *call, const char *details, int64_t *count)
{
    if (details == NULL && call->argc > 3)
        return call_fail(call, ERR_SYNTAX);
    if (!call_integer_in(call, 2, -INT64_MAX, INT64_MAX, NULL, count))
        return false;
    if (call->argc == 3)
        return true;
    if (details == NULL || call->argc > 4 || !slice_is(call->argv[3], details))
        return call_fail(call, ERR_SYNTAX);
    return llabs(*count) <= INT64_MAX / 2 || call_fail(call, "ERR value is out of range");
}

void collection_draw(struct call *call, enum value_type type, const char *details)
{
    int64_t wanted = 1;
    struct key_ref ref;
    if ((call->argc > 2 && !parse_draw(call, details, &wanted)) ||
        !call_find_typed(call, call->argv[1], type, &ref))
        return;
    size_t size = collection_size(&ref);
    struct draw draw = {.random = &call->store->random,
                        .hiding_ms = key_hiding_time(call->store),
                        .may_repeat = wanted < 0 && size > 0};
    draw.count = draw.may_repeat ? (size_t)-wanted : MIN((size_t)wanted, size);
    call_expect(call, draw.count);

    size_t mark = call->reply->bytes.len;
    member_fn *list = list_name;
    if (call->argc > 2)
        list = collection_begin(call->reply, type, draw.count, call->argc > 3);
    else if (size == 0)
        reply_null(call->reply);

    if (draw.count == 0)
        return;
    if (draw.may_repeat)
        draw_with_repeats(call, ref.entry, draw, list, mark);
    else if (draw.count == size)
        members_each(ref.entry, draw.hiding_ms, list, call->reply);
    else
        members_draw(ref.entry, draw, list, call->reply);
}

struct member_scan {
    struct scan scan;
    enum value_type type;
};

static void offer_member(void *context, const struct member *member)
{
    struct scan *scan = context;
    enum value_type type = CONTAINER_OF(scan, struct member_scan, scan)->type;
    if (member->deadline_ms < key_hiding_time(scan->call->store) ||
        !scan_offer(scan, member->name) || type == TYPE_SET || scan->without_values)
        return;
    char room[NUMBER_TEXT_MAX];
    reply_bulk(scan->call->reply,
               type == TYPE_HASH ? member->value : number_format_double(room, member->score));
    scan->element_count++;
}

static void scan_node(void *scan, struct entry *node)
{
    struct member member;
    members_read_node(CONTAINER_OF(scan, struct member_scan, scan)->type, node, &member);
    offer_member(scan, &member);
}

void collection_scan(struct call *call, enum value_type type)
{
    struct member_scan state = {.type = type};
    struct key_ref ref;
    if (!scan_begin(&state.scan, call, 2) || !call_find_typed(call, call->argv[1], type, &ref))
        return;
    if (ref.entry != NULL) {
        if (!scan_read_options(&state.scan, 3,
                               type == TYPE_HASH   ? SCAN_NOVALUES
                               : type == TYPE_ZSET ? SCAN_NOSCORES
                                                   : 0))
            return;
        const struct table *table = members_table(ref.entry);
        if (table != NULL)
            scan_step(&state.scan, table, scan_node);
        else
            members_each(ref.entry, HIDE_NOTHING, offer_member, &state.scan);
    }
    scan_end(&state.scan);
}
