#include "tools/lab/cluster/journal.h"

#include "tools/common/duration.h"
#include "tools/lab/base/output.h"

enum {
    ORDERS_KEPT = 30,
    DOUBLE_CLICK_MS = 500
};

static bool is_pending(const json_t *entry)
{
    const char *state = json_string_value(json_object_get(entry, "state"));
    return strcmp(state, "waiting") == 0 || strcmp(state, "running") == 0;
}

json_t *journal_add(struct lab *lab, const char *text)
{
    json_t *entry = json_pack("{sIsIsoss}", "number", (json_int_t)++lab->order_count, "at_ms",
                              (json_int_t)(monotonic_ms() - lab->started_ms), "text",
                              printable_string(text), "state", "waiting");
    json_array_append(lab->orders, entry);
    for (size_t i = 0; i + ORDERS_KEPT < json_array_size(lab->orders); i++)
        if (!is_pending(json_array_get(lab->orders, i)))
            json_array_remove(lab->orders, i);
    return entry;
}

void journal_start(json_t *entry)
{
    json_object_set_new(entry, "state", json_string("running"));
}

void journal_settle(json_t *entry, const char *error)
{
    json_object_set_new(entry, "state", json_string(error != NULL ? "refused" : "done"));
    if (error != NULL)
        json_object_set_new(entry, "error", printable_string(error));
    json_decref(entry);
}

bool journal_has_just(const struct lab *lab, const char *text)
{
    const json_t *last = json_array_get(lab->orders, json_array_size(lab->orders) - 1);
    if (last == NULL || strcmp(json_string_value(json_object_get(last, "text")), text) != 0)
        return false;
    int64_t given_ms = lab->started_ms + json_integer_value(json_object_get(last, "at_ms"));
    return is_pending(last) || monotonic_ms() - given_ms < DOUBLE_CLICK_MS;
}
