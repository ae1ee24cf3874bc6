#include "tools/lab/check/repertoire.h"

#include "proto/slice.h"

/* The order matters: a seed picks by position. */
static const char *const of_any_cluster[] = {
    "lag R 300ms; hold; heal",
    "partition R; hold; heal",
    "cut R; hold; heal",
    "pause R; hold; resume R",
    "skew R -5s; lag R 300ms; hold; heal; skew R 0",
    "skew R 5s; hold; skew R 0",
    "kill R; hold; restart R",
    "kill P; hold; restart P",
    "lag P 300ms; hold; kill P; heal; restart P",
    "restart P; hold",
    "failover; hold",
};

/* None takes every in-sync copy, which alone may lose a write. */
static const char *const under_etcd[] = {
    "partition R in; hold; heal",
    "partition R out; hold; heal",
    "failover R; blink",
    "stop P; blink; restart P",
    "pause P; hold; resume P",
    "cut P; hold; heal",
    "partition P; hold; hold; heal",
    "partition P all; hold; heal",
    "partition P etcd; hold; heal",
    "partition P R; hold; heal",
    "partition P in; hold; heal",
    "partition P out; hold; heal",
    "partition P etcd in; partition P R; hold; hold; heal",
    "partition E; hold; heal",
    "kill E; kill P; hold; restart E; restart P",
    "pause E; partition P; hold; hold; resume E; heal",
    "kill etcd; hold; restart etcd",
    "pause etcd; partition P; hold; resume etcd; blink; heal",
    "partition R etcd; kill P; hold; heal; restart P",
};

/* The lag makes a move last long enough to be hit. */
static const char *const of_moves[] = {
    "move T FIRST LAST",
    "lag P 100ms; move T FIRST LAST background; blink; kill P; heal; restart P",
    "lag U 100ms; move T FIRST LAST background; blink; kill U; heal; restart U",
    "lag P 100ms; move T FIRST LAST background; blink; pause P; hold; heal; resume P",
    "lag U 100ms; move T FIRST LAST background; blink; pause U; hold; heal; resume U",
    "lag P 100ms; move T FIRST LAST background; partition P etcd in; hold; heal",
    "lag P 100ms; move T FIRST LAST background; blink; partition P; hold; hold; heal",
    "lag U 100ms; move T FIRST LAST background; blink; partition U; hold; hold; heal",
};

_Static_assert(COUNT_OF(of_any_cluster) + COUNT_OF(under_etcd) + COUNT_OF(of_moves) <=
                   FAULT_KINDS_MAX,
               "FAULT_KINDS_MAX must hold all faults");

static size_t append(const char **faults, const char *const *more, size_t count)
{
    memcpy(faults, more, count * sizeof *more);
    return count;
}

size_t repertoire_for(const struct options *options, const char *faults[FAULT_KINDS_MAX])
{
    size_t count = append(faults, of_any_cluster, COUNT_OF(of_any_cluster));
    if (options->etcd)
        count += append(faults + count, under_etcd, COUNT_OF(under_etcd));
    if (options->shards > 1)
        count += append(faults + count, of_moves, COUNT_OF(of_moves));
    return count;
}
