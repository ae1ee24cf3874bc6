/* The judge's own connections to the nodes, which no fault touches. Through them it follows each
 * primary's term, offset and evictions, and asks for the lifetimes of keys. */
#pragma once

#include "tools/lab/cluster/lab.h"
#include "tools/lab/judge/ledger.h"
#include "tools/lab/judge/live/budget.h"

enum {
    TERMS_KEPT = 32
};

struct term {
    int64_t number;
    char id[ID_SIZE];
    const struct node *node;
    size_t shard;
    pid_t pid;
    bool began_with_data; /* or may have */
    bool is_over;
    int64_t emptied_by; /* the term that began without its data, and has taken no write yet */
};

struct witness {
    struct witnesses *all;
    struct node *node;
    struct channel channel;
    pid_t pid;
    const struct node *primary;
    int questions_open;
    bool is_asking_position;
    bool position_is_due;
    struct position position;
    int64_t confirmed_count; /* of the ledger's writes */
    int64_t evicted_keys;
    int64_t evicted_by_us;
    int64_t clock_ms;
    /* As of its last report: its changes, its expiries and evictions, and the ended writes. */
    int64_t changes, removals, writes_ended;
    bool awaits_proof;       /* of a write whose reply hid its change */
    uint64_t expired_stream; /* the key that it writes by itself, or 0 */
};

struct witnesses {
    struct lab *lab;
    struct judge *judge;
    struct ledger *ledger;
    bool fields_may_expire;
    /* Counts the changes of primary. Nothing is judged across one. */
    int64_t epoch;
    int64_t writes_started, writes_ended;
    struct budget positions;
    struct witness nodes[NODES_MAX];
    struct term terms[TERMS_KEPT];
    int64_t term_count;
};

static inline struct witness *witness_of(struct witnesses *all, const struct node *node)
{
    return &all->nodes[node - all->lab->nodes];
}

/* To be called on each turn of the loop. */
void witnesses_review(struct witnesses *all, int64_t now_us);
bool witnesses_are_busy(const struct witnesses *all);
/* Ends the terms whose data never came back. */
void witnesses_finish(struct witnesses *all);
void witnesses_close(struct witnesses *all);

/* Whether another question may be asked: the node runs, and is not far behind with its answers. */
bool witness_is_ready(const struct witness *witness);
/* Sends a whole RESP request. `done` must call witness_answered. */
void witness_ask(struct witness *witness, int64_t database, struct slice request,
                 redisCallbackFn *done, void *context);
void witness_answered(struct witness *witness);
/* Tells the judge the key's lifetime. */
void witness_ask_lifetime(struct witness *witness, int64_t database, struct slice key);
/* Brings `position` and `evicted_by_us` up to date. With `done`, also `expired_stream`, and then
 * calls it. */
void witness_ask_position(struct witness *witness, void (*done)(void *context), void *context);
/* Gets the report that is under way before a write can change it. Not for its callbacks. */
void witness_precede_write(struct witness *witness, bool hides_change);
/* Waits a few milliseconds at most for more answers. False if none came. Not for its callbacks. */
bool witness_hurry(struct witness *witness);
