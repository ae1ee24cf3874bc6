#include "tools/lab/judge/judge.h"

#include "proto/memory.h"

#include <sys/param.h>
#include <xxhash.h>

enum {
    RECORD_COUNT = 1 << 17
};

/* When a key may change by itself: once from `first_from` to `first_by`, and at any time from
 * `again_from` on. */
struct expiry {
    int64_t first_from_us, first_by_us, again_from_us;
    enum {
        EXPIRY_POSSIBLE,
        EXPIRY_OF_FIELD,
        EXPIRY_OF_KEY
    } kind;
};

static const struct expiry NO_EXPIRY = {NEVER, NEVER, NEVER, EXPIRY_POSSIBLE};

/* Keys that share a record share its writes, and only the last one can be judged. */
struct record {
    uint64_t key;
    int pending_writes;
    bool has_overlap; /* of writes, whose order is then unknown */
    bool is_deleted;
    bool is_being_asked;
    bool knows_expiry;
    struct span written;
    int64_t doubtful_until_us;  /* until a write that is sent later has been acknowledged */
    int64_t former_life_us;     /* until when any earlier value might have lived */
    int64_t updated_us;         /* the writes of any key before this are accounted for */
    int64_t unsettled_until_us; /* it may have expired, or lost a field, at any time before */
    struct expiry expiry;
    uint64_t question;
    struct truth truth;
};

struct judge {
    struct record any;
    int64_t any_deadline_us; /* when a write of any key last may have set one */
    struct span clock_jump;
    struct record records[RECORD_COUNT];
};

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[VERDICT_COUNT] = {"stale read", "expired read",
                                                     "false miss", "lost acknowledged write",
                                                     "right",      "cannot be judged"};
    return names[verdict];
}

struct judge *judge_new(void)
{
    return memory_zeroed(1, sizeof(struct judge));
}

void judge_free(struct judge *judge)
{
    free(judge);
}

uint64_t judge_key(int64_t database, struct slice name)
{
    return XXH3_64bits_withSeed(name.data, name.len, (uint64_t)database) | UINT64_C(1) << 63;
}

static struct record *record_of(struct judge *judge, uint64_t key)
{
    return key == ANY_KEY ? &judge->any : &judge->records[key % RECORD_COUNT];
}

static int64_t after(int64_t moment_us, int64_t length_ms)
{
    return length_ms < (NEVER / 2 - moment_us) / 1000 ? moment_us + length_ms * 1000 : NEVER;
}

/* Forgets all but that the key does not expire before then, or before it already might. */
static void blur_expiry(struct record *record, int64_t from_us)
{
    from_us = MIN(from_us, record->expiry.first_from_us);
    record->expiry = (struct expiry){from_us, NEVER, NEVER, EXPIRY_POSSIBLE};
    record->knows_expiry = from_us == NEVER;
}

static void expect_expiry(const struct judge *judge, struct record *record, struct span span,
                          int64_t ttl_ms)
{
    record->expiry = NO_EXPIRY;
    record->knows_expiry = true;
    if (after(span.answered_us, ttl_ms) == NEVER)
        return;
    if (span.sent_us <= judge->clock_jump.answered_us)
        blur_expiry(record, span.sent_us);
    else
        record->expiry = (struct expiry){after(span.sent_us, ttl_ms),
                                         after(span.answered_us, ttl_ms) + DEADLINE_MARGIN_US,
                                         NEVER, EXPIRY_OF_KEY};
}

/* The key's record, made if need be, with the effect of writes that may have been to any key. */
static struct record *claim(struct judge *judge, uint64_t key)
{
    struct record *record = record_of(judge, key);
    if (record->key != key) {
        bool was_used = record->key != 0;
        record->key = key;
        record->expiry = NO_EXPIRY;
        record->is_being_asked = false;
        record->is_deleted = !was_used;
        record->question = 0;
        record->updated_us = 0;
        record->former_life_us = was_used ? NEVER : 0;
        record->has_overlap = record->pending_writes > 0;
        blur_expiry(record, was_used ? 0 : NEVER);
    }
    const struct record *any = &judge->any;
    if (any->written.answered_us > record->updated_us) {
        bool may_be_new = judge->any_deadline_us > record->updated_us;
        record->updated_us = any->written.answered_us;
        if (may_be_new) {
            record->is_deleted = false;
            record->former_life_us = NEVER;
        }
        blur_expiry(record, may_be_new ? 0 : NEVER);
    }
    return record;
}

void judge_write_sent(struct judge *judge, uint64_t key)
{
    struct record *record = key == ANY_KEY ? &judge->any : claim(judge, key);
    record->has_overlap = record->pending_writes++ > 0;
    record->is_being_asked = false;
}

static void apply_effect(const struct judge *judge, struct record *record,
                         const struct write *write)
{
    bool has_ended =
        record->expiry.kind == EXPIRY_OF_KEY && record->expiry.first_by_us < write->span.sent_us;
    if (!record->is_deleted)
        record->former_life_us =
            MAX(record->former_life_us,
                record->expiry.kind == EXPIRY_OF_KEY ? record->expiry.first_by_us : NEVER);
    bool is_last = write->outcome == WRITE_DONE && !record->has_overlap &&
                   judge->any.written.answered_us < write->span.sent_us;
    record->is_deleted = is_last && write->effect == EFFECT_DELETES;
    if (is_last && write->effect != EFFECT_CHANGES) {
        expect_expiry(judge, record, write->span, write->ttl_ms);
        record->unsettled_until_us = 0;
        return;
    }
    if (has_ended)
        record->expiry = NO_EXPIRY;
    int64_t from_us = after(write->span.sent_us, write->ttl_ms);
    bool clock_jumps = write->span.sent_us <= judge->clock_jump.answered_us;
    blur_expiry(record, clock_jumps && from_us != NEVER ? write->span.sent_us : from_us);
}

void judge_write_ended(struct judge *judge, uint64_t key, const struct write *write)
{
    struct record *record = key == ANY_KEY ? &judge->any : claim(judge, key);
    record->pending_writes--;
    if (write->outcome == WRITE_REFUSED)
        return;
    if (key != ANY_KEY)
        apply_effect(judge, record, write);
    else if (write->effect != EFFECT_DELETES)
        judge->any_deadline_us = write->span.answered_us;
    if (write->outcome == WRITE_IN_DOUBT)
        record->doubtful_until_us = write->span.answered_us + LATE_WRITE_US;
    else
        record->written.sent_us = write->span.sent_us;
    record->written.answered_us = write->span.answered_us;
}

bool judge_wants_lifetime(struct judge *judge, uint64_t key)
{
    struct record *record = record_of(judge, key);
    if ((record->key != key && record->key != 0) || record->pending_writes > 0 ||
        judge->any.pending_writes > 0 || claim(judge, key)->knows_expiry || record->is_being_asked)
        return false;
    record->is_being_asked = true;
    return true;
}

static bool is_quiet_since(const struct record *record, int64_t moment_us)
{
    return record->pending_writes == 0 && record->written.answered_us <= moment_us;
}

void judge_learn_lifetime(struct judge *judge, uint64_t key, const struct lifetime *lifetime)
{
    struct record *record = record_of(judge, key);
    record->is_being_asked = false;
    if (lifetime == NULL || record->key != key || !is_quiet_since(record, lifetime->span.sent_us) ||
        !is_quiet_since(&judge->any, lifetime->span.sent_us))
        return;
    struct span span = lifetime->span;
    int64_t from_us = claim(judge, key)->expiry.first_from_us;
    bool may_have_changed = (!lifetime->exists || lifetime->has_fields) &&
                            from_us <= span.answered_us + DEADLINE_MARGIN_US;
    expect_expiry(judge, record, span, lifetime->first_ms);
    if (record->expiry.kind == EXPIRY_OF_KEY && !lifetime->ends_with_first) {
        record->expiry.kind = EXPIRY_OF_FIELD;
        record->expiry.again_from_us = after(span.sent_us, lifetime->second_ms);
    }
    if (may_have_changed)
        record->unsettled_until_us = span.answered_us;
}

void judge_doubt_writes(struct judge *judge, int64_t since_us, int64_t now_us)
{
    for (struct record *record = judge->records; record < judge->records + RECORD_COUNT; record++)
        if (record->key != 0 && record->written.answered_us >= since_us) {
            record->doubtful_until_us = MAX(record->doubtful_until_us, now_us);
            record->is_deleted = false;
            blur_expiry(record, 0);
        }
    if (judge->any.written.answered_us >= since_us)
        judge->any.doubtful_until_us = MAX(judge->any.doubtful_until_us, now_us);
}

void judge_doubt_deadlines(struct judge *judge, struct span span)
{
    judge->clock_jump = span;
    for (struct record *record = judge->records; record < judge->records + RECORD_COUNT; record++)
        if (record->key != 0 && record->expiry.first_from_us != NEVER)
            blur_expiry(record, span.sent_us);
}

static bool may_expire(const struct record *record, struct span span)
{
    const struct expiry *expiry = &record->expiry;
    int64_t end_us = span.answered_us + DEADLINE_MARGIN_US;
    return (expiry->first_from_us <= end_us && expiry->first_by_us >= span.sent_us) ||
           expiry->again_from_us <= end_us || record->unsettled_until_us >= span.sent_us;
}

static bool has_expired(const struct record *record, int64_t moment_us)
{
    return record->expiry.kind != EXPIRY_POSSIBLE && record->expiry.first_by_us < moment_us;
}

/* The key's record, if every write to it was acknowledged before that moment. */
static struct record *settled_record(struct judge *judge, uint64_t key, int64_t moment_us)
{
    struct record *record = record_of(judge, key);
    int64_t doubt_us = MAX(record->doubtful_until_us, judge->any.doubtful_until_us);
    bool is_settled = (record->key == key || record->key == 0) &&
                      is_quiet_since(record, moment_us) && is_quiet_since(&judge->any, moment_us) &&
                      (doubt_us == 0 || doubt_us < record->written.sent_us);
    return is_settled ? claim(judge, key) : NULL;
}

static bool lacks_values(const struct answer *answer, const struct answer *truth)
{
    return answer_is_blank(answer)
               ? !answer_is_blank(truth)
               : answer->values == truth->values && answer->blanks > truth->blanks;
}

/* Blames the key that changed last. A write that the node may lack comes before a deadline, which
 * it may well have kept. */
static struct ruling rule_on_difference(struct judge *judge, const struct read *read,
                                        const struct truth *truth)
{
    const struct ruling unknown = {.verdict = VERDICT_UNKNOWN};
    struct span both = {MIN(read->span.sent_us, truth->span.sent_us),
                        MAX(read->span.answered_us, truth->span.answered_us)};
    struct ruling ruling = {.written_us = NEVER};
    const struct record *blamed = NULL;
    int64_t changed_us = 0;
    bool blames_a_write = false;
    for (size_t i = 0; i < read->key_count; i++) {
        const struct record *record = settled_record(judge, read->keys[i], both.sent_us);
        if (record == NULL || may_expire(record, both))
            return unknown;
        bool was_flushed = judge->any.written.answered_us >
                           MAX(judge->any_deadline_us, record->written.answered_us);
        struct span written =
            was_flushed || record->written.sent_us == 0 ? judge->any.written : record->written;
        int64_t last_us = has_expired(record, both.sent_us)
                              ? record->expiry.first_by_us - DEADLINE_MARGIN_US
                              : written.answered_us;
        if (!record->is_deleted) {
            ruling.eviction_excuses = true;
            ruling.written_us = MIN(ruling.written_us, written.sent_us);
        }
        bool may_lack_write =
            !has_expired(record, both.sent_us) && last_us > 0 && last_us >= read->current_until_us;
        if (may_lack_write != blames_a_write ? may_lack_write : last_us > changed_us) {
            blames_a_write = may_lack_write;
            changed_us = last_us;
            blamed = record;
            ruling.key = i;
        }
    }
    if (blamed == NULL)
        return unknown;
    ruling.age_us = read->span.sent_us - changed_us;
    ruling.verdict =
        lacks_values(&read->answer, &truth->answer) ? VERDICT_FALSE_MISS : VERDICT_STALE_READ;
    /* A node that lacks the write which shortened a TTL is only stale. */
    if (ruling.verdict == VERDICT_STALE_READ && has_expired(blamed, both.sent_us) &&
        read->expired_by_us == 0 &&
        (blamed->written.answered_us < read->current_until_us ||
         blamed->former_life_us < both.sent_us)) {
        ruling.verdict = VERDICT_EXPIRED_READ;
        ruling.eviction_excuses = false;
    }
    return ruling;
}

static struct record *record_for_truth(struct judge *judge, const struct read *read)
{
    return read->question != 0 && read->key_count == 1
               ? settled_record(judge, read->keys[0], read->span.sent_us)
               : NULL;
}

static struct ruling rule_from_memory(struct judge *judge, const struct read *read)
{
    const struct ruling unknown = {.verdict = VERDICT_UNKNOWN};
    const struct record *record = record_for_truth(judge, read);
    if (record == NULL || record->question != read->question ||
        settled_record(judge, record->key, record->truth.span.sent_us) == NULL)
        return unknown;
    struct truth truth = record->truth;
    bool is_same = answer_equal(&read->answer, &truth.answer, read->order);
    bool is_blank = answer_is_blank(&read->answer);
    if (record->expiry.kind == EXPIRY_OF_KEY && has_expired(record, read->span.sent_us)) {
        if (is_blank)
            return (struct ruling){.verdict = VERDICT_RIGHT};
        bool was_alive = truth.span.answered_us + DEADLINE_MARGIN_US < record->expiry.first_from_us;
        /* TYPE and the like are not blank even for a key that is gone. */
        if (is_same ? !was_alive : !answer_is_blank(&truth.answer))
            return unknown;
        truth = (struct truth){read->span, answer_of_nil()};
    } else if (is_same) {
        struct span since = {truth.span.sent_us, read->span.answered_us};
        return may_expire(record, since) ? unknown : (struct ruling){.verdict = VERDICT_RIGHT};
    } else if (is_blank) {
        return unknown; /* it may have been evicted since */
    }
    struct ruling ruling = rule_on_difference(judge, read, &truth);
    ruling.eviction_excuses = ruling.eviction_excuses && answer_is_blank(&truth.answer);
    return ruling;
}

struct ruling judge_read(struct judge *judge, const struct read *read, const struct truth *truth)
{
    if (read->answer.is_error)
        return (struct ruling){.verdict = VERDICT_UNKNOWN};
    int64_t overdue_us = read->span.sent_us - read->expired_by_us;
    if (read->expired_by_us != 0 && overdue_us > DEADLINE_MARGIN_US)
        return (struct ruling){.verdict = VERDICT_EXPIRED_READ, .age_us = overdue_us};
    if (truth == NULL || truth->answer.is_error)
        return rule_from_memory(judge, read);
    struct record *record = record_for_truth(judge, read);
    if (record != NULL) {
        record->question = read->question;
        record->truth = *truth;
    }
    if (answer_equal(&read->answer, &truth->answer, read->order))
        return (struct ruling){.verdict = VERDICT_RIGHT};
    return rule_on_difference(judge, read, truth);
}
