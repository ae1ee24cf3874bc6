/* The lab's one judge of reads. No I/O and no clock: the caller reports what happened, in order.
 *
 * It knows no command and no type. The caller brings the *truth*: what the primary answers to the
 * same question. An answer that differs is wrong only if none of its keys can have changed between
 * the two, and the judge keeps what it takes to prove that: for each key, when it was written and
 * when it may expire. Its table has a fixed size, and a key that drops out cannot be judged. */
#pragma once

#include "tools/lab/judge/answer.h"

#define NEVER INT64_MAX

enum {
    /* Allows for rounding to milliseconds and for a replica's doubt about the primary's clock. */
    DEADLINE_MARGIN_US = 25000,
    /* A write whose connection has ended may still be in a node's socket for so long. */
    LATE_WRITE_US = 1000000,
    /* Stands for every key, as FLUSHALL or an unknown script writes. */
    ANY_KEY = 0
};

enum verdict {
    VERDICT_STALE_READ,
    VERDICT_EXPIRED_READ,
    VERDICT_FALSE_MISS,
    VERDICT_LOST_WRITE,
    VERDICT_RIGHT,
    VERDICT_UNKNOWN,
    VERDICT_COUNT
};

static inline bool verdict_is_wrong(enum verdict verdict)
{
    return verdict < VERDICT_RIGHT;
}

/* "stale read" and so on, up to "cannot be judged". */
const char *verdict_name(enum verdict verdict);

/* A command ran at some moment of this. Monotonic time, above 0. */
struct span {
    int64_t sent_us;
    int64_t answered_us;
};

enum write_outcome {
    WRITE_DONE,
    WRITE_REFUSED,
    WRITE_IN_DOUBT /* not acknowledged, but it may have run or may yet run */
};

enum write_effect {
    EFFECT_CHANGES,  /* and gives it no earlier deadline than ttl_ms says */
    EFFECT_REPLACES, /* with a value that lives for ttl_ms */
    EFFECT_DELETES   /* of ANY_KEY: some or all */
};

struct write {
    struct span span;
    enum write_outcome outcome;
    enum write_effect effect;
    int64_t ttl_ms; /* or NEVER */
};

/* What the primary said of a key's deadlines. */
struct lifetime {
    struct span span;
    bool exists;
    bool has_fields;   /* which may have expired before it was asked */
    int64_t first_ms;  /* until the key or its first field expires, or NEVER */
    int64_t second_ms; /* until the next, or NEVER */
    bool ends_with_first;
};

struct read {
    const uint64_t *keys;
    size_t key_count;
    struct span span;
    struct answer answer;
    enum answer_order order;
    /* Optional: a hash of the request. A truth about one key is then kept while it holds. */
    uint64_t question;
    /* Optional: the latest moment at which the value that was served can have expired. */
    int64_t expired_by_us;
    /* Until when the node is taken to have had every write. It tells expired from stale. */
    int64_t current_until_us;
};

struct truth {
    struct span span;
    struct answer answer;
};

struct ruling {
    enum verdict verdict;
    size_t key;     /* the index of the one to blame */
    int64_t age_us; /* of the write that it missed, or of the deadline */
    /* If set, the verdict stands only if the primary has evicted nothing since written_us. */
    bool eviction_excuses;
    int64_t written_us;
};

struct judge *judge_new(void);
void judge_free(struct judge *judge);

uint64_t judge_key(int64_t database, struct slice name);

/* Each write is reported twice for each key: before a node can have it, and once it has ended. */
void judge_write_sent(struct judge *judge, uint64_t key);
void judge_write_ended(struct judge *judge, uint64_t key, const struct write *write);

/* True once for each time that it would help to ask the primary for the key's lifetime. */
bool judge_wants_lifetime(struct judge *judge, uint64_t key);
/* NULL if no answer came. */
void judge_learn_lifetime(struct judge *judge, uint64_t key, const struct lifetime *lifetime);

/* A change of primary may have lost the writes that were acknowledged since then. */
void judge_doubt_writes(struct judge *judge, int64_t since_us, int64_t now_us);
/* The primary's clock jumps at some moment of that span, which may end in the future. */
void judge_doubt_deadlines(struct judge *judge, struct span span);

/* To be called as soon as both have been answered. Without a truth, it goes by one that it kept. */
struct ruling judge_read(struct judge *judge, const struct read *read, const struct truth *truth);
