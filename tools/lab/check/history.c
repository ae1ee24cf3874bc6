#include "tools/lab/check/history.h"

#include "tools/lab/judge/judge.h"

#include <stdlib.h>

/* The history, shown to the judge in the order in which it happened. */
struct replay {
    struct judge *judge;
    const struct write_record *writes;
    size_t write_count;
    size_t sent_count;
    size_t ended_count;
    const struct write_record *latest[HISTORY_KEYS];
};

static void note_worst(int64_t *worst, int64_t value)
{
    if (value > *worst)
        *worst = value;
}

static uint64_t key_of(int32_t key)
{
    return (uint64_t)key + 1;
}

static struct answer answer_for(int32_t value)
{
    return value == READ_MISSED ? answer_of_nil()
                                : answer_of_text((struct slice){(char *)&value, sizeof value});
}

static void replay_writes_until(struct replay *replay, int64_t moment_us)
{
    while (replay->ended_count < replay->write_count) {
        const struct write_record *write = &replay->writes[replay->ended_count];
        if (replay->sent_count == replay->ended_count && write->sent_us <= moment_us) {
            judge_write_sent(replay->judge, key_of(write->key));
            replay->sent_count++;
        }
        if (write->answered_us > moment_us)
            return;
        /* A lost write is counted as lost, and not again in each read that lacks it. */
        bool is_binding = write->acknowledged && write->survived;
        judge_write_ended(replay->judge, key_of(write->key),
                          &(struct write){{write->sent_us, write->answered_us},
                                          is_binding ? WRITE_DONE : WRITE_IN_DOUBT,
                                          EFFECT_REPLACES,
                                          write->ttl_ms});
        replay->latest[write->key] = write;
        replay->ended_count++;
    }
}

static int64_t expired_by_us(const struct write_record *write)
{
    return write->answered_us + write->ttl_ms * INT64_C(1000);
}

/* The one writer knows the truth without asking the primary. */
static struct ruling rule_on(struct replay *replay, const struct read_record *record)
{
    replay_writes_until(replay, record->answered_us);
    uint64_t key = key_of(record->key);
    struct read read = {.keys = &key,
                        .key_count = 1,
                        .span = {record->sent_us, record->answered_us},
                        .answer = answer_for(record->value)};
    if (record->value != READ_MISSED) {
        const struct write_record *source = &replay->writes[record->value];
        read.expired_by_us = source->acknowledged ? expired_by_us(source) : NEVER;
    }
    const struct write_record *latest = replay->latest[record->key];
    bool is_alive = latest != NULL && expired_by_us(latest) >= record->sent_us;
    struct truth truth = {read.span,
                          answer_for(is_alive ? (int32_t)(latest - replay->writes) : READ_MISSED)};
    return judge_read(replay->judge, &read, &truth);
}

static void judge_reads(struct findings *findings, struct replay *replay,
                        const struct read_record *reads)
{
    for (const struct read_record *read = reads; read < reads + findings->reads; read++) {
        if (read->value != READ_MISSED && ((size_t)read->value >= replay->write_count ||
                                           replay->writes[read->value].key != read->key)) {
            findings->foreign_reads++;
            continue;
        }
        struct ruling ruling = rule_on(replay, read);
        findings->false_misses += ruling.verdict == VERDICT_FALSE_MISS;
        if (ruling.verdict == VERDICT_EXPIRED_READ) {
            findings->expired_reads++;
            note_worst(&findings->expired_worst_us, ruling.age_us);
        } else if (ruling.verdict == VERDICT_STALE_READ) {
            findings->stale_reads++;
            note_worst(&findings->stale_worst_us, ruling.age_us);
        }
    }
}

static void note_gap(struct findings *findings, int64_t gap_us, bool had_failure)
{
    if (gap_us <= OUTAGE_US && !had_failure)
        return;
    findings->outage_us += gap_us;
    note_worst(&findings->outage_worst_us, gap_us);
}

static void count_writes(struct findings *findings, const struct write_record *writes, size_t count)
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

static int compare_reads(const void *a, const void *b)
{
    const struct read_record *first = a, *second = b;
    return (first->answered_us > second->answered_us) - (first->answered_us < second->answered_us);
}

struct findings history_judge(const struct buffer *writes, struct buffer *reads)
{
    struct replay replay = {.judge = judge_new(),
                            .writes = BUFFER_ITEMS(writes, struct write_record),
                            .write_count = BUFFER_COUNT(writes, struct write_record)};
    struct findings findings = {.reads = (int64_t)BUFFER_COUNT(reads, struct read_record)};
    count_writes(&findings, replay.writes, replay.write_count);
    if (findings.reads > 0) {
        qsort(reads->data, (size_t)findings.reads, sizeof(struct read_record), compare_reads);
        judge_reads(&findings, &replay, BUFFER_ITEMS(reads, struct read_record));
    }
    judge_free(replay.judge);
    return findings;
}
