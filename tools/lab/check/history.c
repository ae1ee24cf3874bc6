#include "tools/lab/check/history.h"

/* The writes to one key, oldest first. */
struct key_history {
    const struct write_record *const *writes;
    size_t count;
};

static void note_worst(int64_t *worst, int64_t value)
{
    if (value > *worst)
        *worst = value;
}

/* A lost write is counted as lost, and not again in each read that lacks it. */
static bool is_binding(const struct write_record *write)
{
    return write->acknowledged && write->survived;
}

static size_t count_sent_by(struct key_history history, int64_t moment_us)
{
    size_t low = 0;
    for (size_t high = history.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (history.writes[middle]->sent_us <= moment_us)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void judge_hit(struct findings *findings, const struct read_record *read,
                      const struct write_record *source, struct key_history history)
{
    /* A write without an answer may have been carried out at any later time. */
    if (!source->acknowledged)
        return;
    int64_t overdue_us = read->sent_us - (source->answered_us + source->ttl_ms * INT64_C(1000));
    if (overdue_us > DEADLINE_MARGIN_US) {
        findings->expired_reads++;
        note_worst(&findings->expired_worst_us, overdue_us);
    }
    size_t next = count_sent_by(history, source->sent_us);
    while (next < history.count && !is_binding(history.writes[next]))
        next++;
    if (next < history.count && history.writes[next]->answered_us < read->sent_us) {
        findings->stale_reads++;
        note_worst(&findings->stale_worst_us, read->sent_us - history.writes[next]->answered_us);
    }
}

/* The key must have been there if every write that could have been the latest was still alive. */
static bool is_false_miss(const struct read_record *read, struct key_history history)
{
    for (size_t i = count_sent_by(history, read->answered_us); i-- > 0;) {
        const struct write_record *write = history.writes[i];
        if (read->answered_us + DEADLINE_MARGIN_US > write->sent_us + write->ttl_ms * INT64_C(1000))
            return false;
        if (is_binding(write) && write->answered_us < read->sent_us)
            return true;
    }
    return false;
}

static void note_gap(struct findings *findings, int64_t gap_us, bool had_failure)
{
    if (gap_us <= OUTAGE_US && !had_failure)
        return;
    findings->outage_us += gap_us;
    note_worst(&findings->outage_worst_us, gap_us);
}

static void judge_writes(struct findings *findings, const struct write_record *writes, size_t count)
{
    const struct write_record *last = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct write_record *write = &writes[i];
        findings->acknowledged_writes += write->acknowledged;
        findings->failed_writes += !write->acknowledged;
        findings->lost_writes += write->acknowledged && !write->survived;
        if (!write->acknowledged && i + 1 < count)
            continue;
        /* Start-up, before the first acknowledgement, is no outage. */
        if (last != NULL)
            note_gap(findings, write->answered_us - last->answered_us,
                     last + 1 != write || !write->acknowledged);
        last = write;
    }
}

struct findings history_judge(const struct buffer *writes, const struct buffer *reads)
{
    const struct write_record *all = BUFFER_ITEMS(writes, struct write_record);
    size_t write_count = BUFFER_COUNT(writes, struct write_record);
    struct findings findings = {.reads = (int64_t)BUFFER_COUNT(reads, struct read_record)};
    judge_writes(&findings, all, write_count);

    struct buffer by_key[HISTORY_KEYS] = {0};
    for (size_t i = 0; i < write_count; i++)
        *BUFFER_PUSH(&by_key[all[i].key], const struct write_record *) = &all[i];
    for (int64_t i = 0; i < findings.reads; i++) {
        const struct read_record *read = &BUFFER_ITEMS(reads, struct read_record)[i];
        struct key_history history = {
            BUFFER_ITEMS(&by_key[read->key], const struct write_record *),
            BUFFER_COUNT(&by_key[read->key], const struct write_record *)};
        if (read->value == READ_MISSED)
            findings.false_misses += is_false_miss(read, history);
        else if ((size_t)read->value >= write_count || all[read->value].key != read->key)
            findings.foreign_reads++;
        else
            judge_hit(&findings, read, &all[read->value], history);
    }
    for (size_t key = 0; key < HISTORY_KEYS; key++)
        buffer_free(&by_key[key]);
    return findings;
}
