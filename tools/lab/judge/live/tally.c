#include "tools/lab/judge/live/tally.h"

#include "proto/memory.h"
#include "tools/common/duration.h"
#include "tools/common/text.h"
#include "tools/lab/base/output.h"
#include "tools/lab/judge/ledger.h"

#include <ctype.h>
#include <sys/param.h>

enum {
    GROUPS_MAX = 100,
    FINDINGS_PER_GROUP_MAX = 50,
    KEY_BYTES = SHOWN_KEY_BYTES - 1
};

struct tally {
    struct lab *lab;
    json_t *groups; /* by verdict and pattern, in the order in which they came */
};

struct tally *tally_new(struct lab *lab)
{
    struct tally *tally = memory_allocate(sizeof *tally);
    *tally = (struct tally){lab, json_object()};
    return tally;
}

void tally_free(struct tally *tally)
{
    json_decref(tally->groups);
    free(tally);
}

/* How much of a part comes before its id: all of "cart", and "user_" of "user_42". */
static size_t name_len_of(struct slice part)
{
    size_t name_len = 0;
    bool is_hexadecimal = true;
    for (size_t i = 0; i < part.len; i++) {
        unsigned char letter = (unsigned char)part.data[i];
        if (isdigit(letter) || iscntrl(letter) || letter == '@')
            return name_len;
        if (letter != '_' && letter != '-')
            is_hexadecimal = is_hexadecimal && isxdigit(letter);
        else if (!is_hexadecimal)
            name_len = i + 1;
    }
    return part.len;
}

static bool is_separator(char letter)
{
    return letter != '\0' && strchr(":/|{}#", letter) != NULL;
}

void key_pattern(struct slice key, struct buffer *out)
{
    bool has_name = false, has_id = false;
    for (size_t start = 0, end; start <= key.len; start = end + 1) {
        for (end = start; end < key.len && !is_separator(key.data[end]);)
            end++;
        struct slice part = {key.data + start, end - start};
        size_t name_len = name_len_of(part);
        /* As in session:alice. */
        if (end == key.len && has_name && !has_id)
            name_len = name_len < part.len ? name_len : 0;
        buffer_append(out, (struct slice){part.data, name_len});
        if (name_len < part.len)
            buffer_append_byte(out, '*');
        has_id = has_id || (has_name && name_len < part.len);
        has_name = has_name || name_len > 0;
        buffer_append(out, (struct slice){key.data + end, end < key.len});
    }
}

static json_t *shown(struct slice bytes)
{
    struct buffer text = {0};
    append_shortened(&text, bytes, KEY_BYTES);
    json_t *string = json_string(text_of(&text));
    buffer_free(&text);
    return string;
}

static json_t *describe_cure(const struct lab *lab, const struct finding *finding)
{
    const char *habit = "read from the primary what has just been written";
    json_t *setting = NULL;
    if (finding->all_was_lost) {
        habit = "keep in the cache only what can be made again";
        setting = json_string("appendonly=yes");
    } else if (finding->verdict == VERDICT_LOST_WRITE) {
        habit = "treat a write as done only once WAIT has counted every replica";
        if (lab->options.replicas > 0)
            setting = json_sprintf("sync-replicas=%d", (int)lab->options.replicas);
    } else if (finding->node_was_replaced) {
        habit = "run under a coordinator, so that a replaced primary stops serving";
    } else if (finding->verdict == VERDICT_EXPIRED_READ) {
        habit = "read from the primary what must not outlive its TTL";
        setting = json_string("replica-expiry=primary-clock");
    } else {
        if (finding->verdict == VERDICT_FALSE_MISS)
            habit = "ask the primary before acting on a miss";
        setting = json_string("replica-reads=fresh");
    }
    if (!lab->programs.is_lapse && !finding->all_was_lost) {
        json_decref(setting);
        setting = NULL;
    }
    return json_pack("{so?ss}", "setting", setting, "habit", habit);
}

static json_t *group_of(struct tally *tally, const struct finding *finding, struct slice key)
{
    struct buffer pattern = {0}, name = {0};
    key_pattern((struct slice){key.data, MIN(key.len, KEY_BYTES + 1)}, &pattern);
    json_t *text = shown(buffer_slice(&pattern));
    buffer_printf(&name, "%d %d %d %s", finding->verdict, finding->node_was_replaced,
                  finding->all_was_lost, json_string_value(text));
    json_t *group = json_object_get(tally->groups, name.data);
    if (group == NULL && json_object_size(tally->groups) >= GROUPS_MAX &&
        !slice_equal(key, SLICE("*"))) {
        group = group_of(tally, finding, SLICE("*"));
    } else if (group == NULL) {
        group = json_pack("{sssOsisfsos[]}", "verdict", verdict_name(finding->verdict), "pattern",
                          text, "count", 0, "worst_age_ms", 0.0, "cure",
                          describe_cure(tally->lab, finding), "findings");
        json_object_set_new(tally->groups, name.data, group);
    }
    json_decref(text);
    buffer_free(&pattern);
    buffer_free(&name);
    return group;
}

static void on_finding(void *context, const struct finding *finding)
{
    struct tally *tally = context;
    json_t *group = group_of(tally, finding, finding->key);
    json_t *count = json_object_get(group, "count");
    json_t *worst = json_object_get(group, "worst_age_ms");
    json_t *findings = json_object_get(group, "findings");
    double age_ms = (double)finding->age_us / 1000;
    json_integer_set(count, json_integer_value(count) + 1);
    json_real_set(worst, MAX(json_real_value(worst), age_ms));
    if (json_array_size(findings) < FINDINGS_PER_GROUP_MAX)
        json_array_append_new(
            findings,
            json_pack("{sssosIsosssfss?ss?ss?sI}", "command", finding->command, "key",
                      shown(finding->key), "database", (json_int_t)finding->database, "client",
                      shown(slice_of(finding->client)), "node", finding->node, "age_ms", age_ms,
                      "fault", finding->fault[0] != '\0' ? finding->fault : NULL, "got",
                      finding->got, "expected", finding->expected, "at_ms",
                      (json_int_t)(monotonic_ms() - tally->lab->started_ms)));
}

struct findings_listener tally_listener(struct tally *tally)
{
    return (struct findings_listener){on_finding, tally};
}

json_t *tally_describe(const struct tally *tally, const struct monitor_counts *counts,
                       size_t findings_max)
{
    json_t *groups = json_array();
    for (void *it = json_object_iter(tally->groups); it != NULL;
         it = json_object_iter_next(tally->groups, it)) {
        json_t *group = json_deep_copy(json_object_iter_value(it));
        json_t *findings = json_object_get(group, "findings");
        while (json_array_size(findings) > findings_max)
            json_array_remove(findings, json_array_size(findings) - 1);
        json_array_append_new(groups, group);
    }
    const struct {
        const char *name;
        int64_t value;
    } figures[] = {{"reads", counts->reads},
                   {"right_reads", counts->verdicts[VERDICT_RIGHT]},
                   {"unjudged_reads", counts->verdicts[VERDICT_UNKNOWN]},
                   {"ordinary_lag_reads", counts->ordinary_lag},
                   {"stale_reads", counts->verdicts[VERDICT_STALE_READ]},
                   {"expired_reads", counts->verdicts[VERDICT_EXPIRED_READ]},
                   {"false_misses", counts->verdicts[VERDICT_FALSE_MISS]},
                   {"acknowledged_writes", counts->writes},
                   {"unjudged_writes", counts->unjudged_writes},
                   {"lost_writes", counts->verdicts[VERDICT_LOST_WRITE]}};
    json_t *report = json_object();
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        json_object_set_new(report, figures[i].name, json_integer(figures[i].value));
    json_object_set_new(report, "groups", groups);
    return report;
}
