#include "tools/lab/front/resp.h"

#include "proto/number.h"

static enum resp_status take_counted(struct slice *after, struct resp_item *item)
{
    int64_t count;
    if (!number_parse_integer(item->text, &count) || count > INT64_C(1) << 40)
        return RESP_MALFORMED;
    if (count < 0) {
        *item = (struct resp_item){.type = '_', .text = SLICE("")};
    } else if (item->type == '$' || item->type == '=' || item->type == '!') {
        if (after->len < (size_t)count + 2)
            return RESP_INCOMPLETE;
        item->text = (struct slice){after->data, (size_t)count};
        *after = slice_after(*after, (size_t)count + 2);
    } else {
        /* An attribute comes before the value that it describes. */
        item->children = item->type == '|' ? 2 * count + 1 : item->type == '%' ? 2 * count : count;
    }
    return RESP_COMPLETE;
}

enum resp_status resp_take(struct slice *rest, struct resp_item *item)
{
    const char *end = rest->len > 0 ? memchr(rest->data, '\n', rest->len) : NULL;
    if (end == NULL)
        return RESP_INCOMPLETE;
    size_t line_len = (size_t)(end - rest->data) + 1;
    if (line_len < 3)
        return RESP_MALFORMED;
    *item = (struct resp_item){.type = rest->data[0], .text = {rest->data + 1, line_len - 3}};
    struct slice after = slice_after(*rest, line_len);
    enum resp_status status = RESP_COMPLETE;
    switch (item->type) {
    case '+':
    case '-':
    case ':':
    case '_':
    case ',':
    case '#':
    case '(':
        break;
    case '$':
    case '=':
    case '!':
    case '*':
    case '%':
    case '~':
    case '>':
    case '|':
        status = take_counted(&after, item);
        break;
    default:
        return RESP_MALFORMED;
    }
    if (status == RESP_COMPLETE)
        *rest = after;
    return status;
}

enum resp_status resp_scan(struct resp_progress *progress, struct slice input)
{
    if (progress->checked_len == 0)
        progress->values_left = 1;
    struct slice rest = slice_after(input, progress->checked_len);
    while (progress->values_left > 0) {
        struct resp_item item;
        enum resp_status status = resp_take(&rest, &item);
        if (status != RESP_COMPLETE)
            return status;
        progress->values_left += item.children - 1;
        progress->checked_len = input.len - rest.len;
    }
    return RESP_COMPLETE;
}
