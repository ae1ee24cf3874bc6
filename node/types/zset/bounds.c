#include "node/types/zset/bounds.h"

#include "node/types/zset/zset.h"
#include "proto/memory.h"

#include <math.h>
#include <sys/param.h>

/* Redis is laxer here than for a score: it takes an empty text, leading spaces and overflow. */
static bool parse_lax_double(struct slice text, double *value)
{
    char *terminated = memory_copy_text(text);
    char *end;
    *value = strtod(terminated, &end);
    bool is_valid = *end == '\0' && !isnan(*value);
    free(terminated);
    return is_valid;
}

static bool parse_score_bound(struct slice text, bool is_high, struct bound *bound)
{
    bool is_open = text.len > 0 && text.data[0] == '(';
    text = slice_after(text, is_open);
    bound->probe = (struct probe){.kind = PROBE_SCORE, .is_after_equals = is_open != is_high};
    return number_parse_double(text, &bound->probe.score) ||
           parse_lax_double(text, &bound->probe.score);
}

static bool parse_name_bound(struct slice text, bool is_high, struct bound *bound)
{
    if (text.len == 0)
        return false;
    char mark = text.data[0];
    if (mark == '-' || mark == '+') {
        bound->infinity = mark == '+' ? 1 : -1;
        return text.len == 1;
    }
    bound->probe = (struct probe){.kind = PROBE_NAME,
                                  .is_after_equals = (mark == '(') != is_high,
                                  .name = slice_after(text, 1)};
    return mark == '(' || mark == '[';
}

bool bounds_parse(struct bounds *bounds, struct call *call, size_t position)
{
    if (bounds->kind == BY_RANK)
        return call_integer(call, position, &bounds->low.index) &&
               call_integer(call, position + 1, &bounds->high.index);
    struct slice low = call->argv[position + bounds->is_reversed];
    struct slice high = call->argv[position + !bounds->is_reversed];
    bounds->low.infinity = bounds->high.infinity = 0;
    if (bounds->kind == BY_SCORE)
        return (parse_score_bound(low, false, &bounds->low) &&
                parse_score_bound(high, true, &bounds->high)) ||
               call_fail(call, "ERR min or max is not a float");
    return (parse_name_bound(low, false, &bounds->low) &&
            parse_name_bound(high, true, &bounds->high)) ||
           call_fail(call, "ERR min or max not valid string range item");
}

static size_t count_before(const struct entry *entry, size_t size, const struct bound *bound)
{
    if (bound->infinity != 0)
        return bound->infinity > 0 ? size : 0;
    return zset_count_before(entry, &bound->probe);
}

struct rank_range bounds_resolve(const struct bounds *bounds, const struct key_ref *ref)
{
    struct rank_range range = {.is_reversed = bounds->is_reversed};
    size_t size = collection_size(ref);
    if (size == 0)
        return range;
    if (bounds->kind != BY_RANK) {
        range.first = count_before(ref->entry, size, &bounds->low);
        size_t end = count_before(ref->entry, size, &bounds->high);
        range.count = end > range.first ? end - range.first : 0;
        return range;
    }
    int64_t length = (int64_t)size;
    int64_t start = MAX(bounds->low.index + (bounds->low.index < 0 ? length : 0), 0);
    int64_t stop = MIN(bounds->high.index + (bounds->high.index < 0 ? length : 0), length - 1);
    if (start <= stop) {
        range.first = (size_t)(range.is_reversed ? length - 1 - stop : start);
        range.count = (size_t)(stop - start + 1);
    }
    return range;
}

void range_remove(struct call *call, struct edit *edit, struct rank_range range, member_fn *list)
{
    call_expect(call, range.count);
    if (range.count > 0 && range.count == collection_size(&edit->ref)) {
        if (list != NULL)
            zset_each(edit->ref.entry, range, list, call->reply);
        edit_remove_all(edit);
        return;
    }
    if (range.count > 0)
        zset_remove_range(&edit->ref, range, edit->event, list, call->reply);
}
