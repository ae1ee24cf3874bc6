#include "node/admin/metrics/prometheus.h"

#include "node/admin/metrics/table.h"

#include <stdlib.h>

/* Takes what comes before the first `mark` off the text, and the mark; without one, all of it. */
static struct slice take_until(struct slice *text, char mark)
{
    const char *found = memchr(text->data, mark, text->len);
    struct slice taken = {text->data, found != NULL ? (size_t)(found - text->data) : text->len};
    *text = slice_after(*text, taken.len + (found != NULL));
    return taken;
}

/* Of "a=1,b=2". The last of that name, since a replica chooses the text of the first part. */
static struct slice part_of(struct slice parts, struct slice name)
{
    struct slice found = SLICE("");
    while (parts.len > 0) {
        struct slice part = take_until(&parts, ',');
        if (slice_equal(take_until(&part, '='), name))
            found = part;
    }
    return found;
}

static void write_label_text(struct buffer *page, struct slice text)
{
    for (size_t i = 0; i < text.len; i++) {
        char byte = text.data[i];
        if (byte == '"' || byte == '\\')
            buffer_append_byte(page, '\\');
        /* One byte that is not UTF-8 would fail the whole scrape. */
        buffer_append_byte(page, byte >= ' ' && byte <= '~' ? byte : '_');
    }
}

static void write_series(struct buffer *page, const struct metric *metric, struct slice starred,
                         struct slice field_value)
{
    buffer_printf(page, "lapse_%s", metric->name);
    if (metric->text != NULL || metric->label != NULL) {
        buffer_printf(page, "{%s=\"", metric->text != NULL ? metric->text : metric->label);
        write_label_text(page, metric->text != NULL ? field_value : starred);
        buffer_append(page, SLICE("\"}"));
    } else if (starred.len > 0) {
        buffer_append(page, SLICE("{replica=\""));
        write_label_text(page, part_of(field_value, SLICE("ip")));
        buffer_append_byte(page, ':');
        write_label_text(page, part_of(field_value, SLICE("port")));
        buffer_append(page, SLICE("\"}"));
    }
    buffer_append_byte(page, ' ');
}

static void write_value(struct buffer *page, const struct metric *metric, struct slice value)
{
    if (metric->text != NULL) {
        buffer_append_byte(page, '1');
    } else if (metric->one != NULL || metric->zero != NULL) {
        bool is_one =
            metric->one != NULL ? slice_is(value, metric->one) : !slice_is(value, metric->zero);
        buffer_append_byte(page, is_one ? '1' : '0');
    } else if (metric->may_be_unbounded && slice_is(value, "-1")) {
        buffer_append(page, SLICE("+Inf"));
    } else if (metric->per_unit != 0) {
        /* A comma or the line's end stops it. */
        buffer_printf(page, "%.15g", strtod(value.data, NULL) / metric->per_unit);
    } else {
        buffer_append(page, value);
    }
    buffer_append_byte(page, '\n');
}

static void write_heading(struct buffer *page, const struct metric *metric)
{
    const char *suffix = strrchr(metric->name, '_');
    bool is_counter = suffix != NULL && strcmp(suffix, "_total") == 0;
    buffer_printf(page, "# HELP lapse_%s %s\n# TYPE lapse_%s %s\n", metric->name, metric->help,
                  metric->name, is_counter ? "counter" : "gauge");
}

static void write_metric(struct buffer *page, const struct metric *metric, struct slice info)
{
    struct slice part = slice_of(metric->source);
    struct slice pattern = take_until(&part, '.');
    bool has_star = pattern.data[pattern.len - 1] == '*';
    struct slice prefix = {pattern.data, pattern.len - has_star};
    size_t start = page->len;
    while (info.len > 0) {
        struct slice line = take_until(&info, '\n');
        if (line.len < prefix.len || memcmp(line.data, prefix.data, prefix.len) != 0)
            continue;
        line = slice_after(take_until(&line, '\r'), prefix.len);
        struct slice starred = take_until(&line, ':');
        struct slice value = part.len > 0 ? part_of(line, part) : line;
        if (has_star != (starred.len > 0) || value.len == 0)
            continue;
        if (page->len == start)
            write_heading(page, metric);
        size_t series = page->len;
        write_series(page, metric, starred, line);
        /* Two replicas can have one address, and a series must come only once. */
        if (has_star && memmem(page->data + start, series - start, page->data + series,
                               page->len - series) != NULL)
            page->len = series;
        else
            write_value(page, metric, value);
    }
}

void prometheus_from_info(struct slice info, struct buffer *page)
{
    for (size_t i = 0; i < METRIC_COUNT; i++)
        write_metric(page, &METRICS[i], info);
}
