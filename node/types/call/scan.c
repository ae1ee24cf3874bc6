#include "node/types/call/scan.h"

#include "proto/glob.h"
#include "proto/number.h"

enum {
    DEFAULT_COUNT = 10
};

bool scan_begin(struct scan *scan, struct call *call, size_t cursor_position)
{
    *scan =
        (struct scan){.call = call, .count = DEFAULT_COUNT, .reply_mark = call->reply->bytes.len};
    return number_parse_unsigned(call->argv[cursor_position], &scan->cursor) ||
           call_fail(call, "ERR invalid cursor");
}

bool scan_read_options(struct scan *scan, size_t first_position, unsigned allowed)
{
    struct call *call = scan->call;
    for (size_t i = first_position; i < call->argc; i++) {
        struct slice option = call->argv[i];
        bool has_value = i + 1 < call->argc;
        if (has_value && slice_is(option, "count")) {
            int64_t count;
            if (!call_integer(call, ++i, &count))
                return false;
            if (count < 1)
                return call_fail(call, ERR_SYNTAX);
            scan->count = (size_t)count;
        } else if (has_value && slice_is(option, "match")) {
            scan->pattern = call->argv[++i];
            scan->has_pattern = !slice_equal(scan->pattern, SLICE("*"));
        } else if (has_value && (allowed & SCAN_TYPE) != 0 && slice_is(option, "type")) {
            scan->type = call->argv[++i];
            scan->has_type = true;
        } else if (slice_is(option, "novalues")) {
            if ((allowed & SCAN_NOVALUES) == 0)
                return call_fail(call, "ERR NOVALUES option can only be used in HSCAN");
            scan->without_values = true;
        } else if (slice_is(option, "noscores")) {
            if ((allowed & SCAN_NOSCORES) == 0)
                return call_fail(call, "ERR NOSCORES option can only be used in ZSCAN");
            scan->without_values = true;
        } else {
            return call_fail(call, ERR_SYNTAX);
        }
    }
    return true;
}

bool scan_offer(struct scan *scan, struct slice name)
{
    if (scan->has_pattern && !glob_match(scan->pattern, name))
        return false;
    reply_bulk(scan->call->reply, name);
    scan->element_count++;
    return true;
}

static void count_and_visit(void *context, struct entry *entry)
{
    struct scan *scan = context;
    scan->seen_count++;
    scan->visit(scan, entry);
}

void scan_step(struct scan *scan, const struct table *table, entry_fn *visit)
{
    scan->visit = visit;
    uint64_t cursor = table_cursor_mirrored(scan->cursor);
    do
        cursor = table_scan(table, cursor, count_and_visit, scan);
    while (cursor != 0 && scan->seen_count < scan->count);
    scan->next_cursor =
        table_cursor_mirrored(table_scan_to_round_cursor(table, cursor, count_and_visit, scan));
}

void scan_end(struct scan *scan)
{
    struct reply *reply = scan->call->reply;
    reply_aggregate_at(reply, scan->reply_mark, AGGREGATE_ARRAY, scan->element_count);
    char room[8 * NUMBER_TEXT_MAX];
    struct reply head = {.bytes = {.data = room, .capacity = sizeof room}};
    reply_array(&head, 2);
    reply_bulk_integer(&head, (int64_t)scan->next_cursor);
    buffer_insert(&reply->bytes, scan->reply_mark, buffer_slice(&head.bytes));
}
