/* What is wrong with the links between the lab's processes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define EVERYONE UINT64_MAX

/* Of one process. A link suffers the faults of both its ends. */
struct faults {
    uint64_t self;    /* its bit in the masks of others */
    bool ignores_lag; /* it takes no part in replication */
    int64_t lag_ms;   /* delays what comes back to whoever opened the link */
    bool partitioned; /* nothing passes, and nobody is told */
    bool cut;         /* links are closed, and new ones refused */
    uint64_t mute_to; /* those whom its bytes do not reach */
    uint64_t deaf_to; /* those whose bytes do not reach it */
};

/* Wholly or in part. */
static inline bool faults_partition(const struct faults *faults)
{
    return faults->partitioned || faults->mute_to != 0 || faults->deaf_to != 0;
}

static inline bool faults_stall(const struct faults *sender, const struct faults *receiver)
{
    return sender->partitioned || receiver->partitioned ||
           (sender->mute_to & receiver->self) != 0 || (receiver->deaf_to & sender->self) != 0;
}

static inline bool faults_cut(const struct faults *one, const struct faults *other)
{
    return one->cut || other->cut;
}

/* In either direction. */
static inline bool faults_separate(const struct faults *one, const struct faults *other)
{
    return faults_cut(one, other) || faults_stall(one, other) || faults_stall(other, one);
}

/* Ends a partition from that one process, but not one from everyone. */
static inline void faults_forget(struct faults *faults, const struct faults *other)
{
    if (faults->mute_to != EVERYONE)
        faults->mute_to &= ~other->self;
    if (faults->deaf_to != EVERYONE)
        faults->deaf_to &= ~other->self;
}

static inline int64_t faults_lag_ms(const struct faults *one, const struct faults *other)
{
    return one->ignores_lag || other->ignores_lag ? 0 : one->lag_ms + other->lag_ms;
}
