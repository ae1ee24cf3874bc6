/* What Redis and Valkey write to files and replicas, and lapse's commands do not take as it is.
 * Only commands that had an effect are written, so their conditions are known to hold. */
#pragma once

#include "node/store/keyspace/key.h"

/* Where such a command is put in other words. */
struct rephrasing {
    struct store *store;
    unsigned database;
    struct buffer *words; /* struct slice; empty between commands */
    /* Runs one of lapse's commands. False if it fails. */
    bool (*run)(void *context, const struct slice *argv, size_t argc);
    void *context;
};

/* Has the effect of the command. False if one that it ran for that has failed. */
typedef bool rephrase_fn(struct rephrasing *rephrasing, const struct slice *argv, size_t argc);

struct phrase {
    struct slice name; /* lower case */
    size_t argc_min;
    rephrase_fn *rephrase;
    /* Optional: false if these arguments can run as they are. */
    bool (*is_needed)(const struct slice *argv, size_t argc);
};

// clang-format off
#define PHRASE(name, ...) {{name, sizeof(name) - 1}, __VA_ARGS__}
// clang-format on

/* Looks among the phrases of all types, and then the others. NULL for a command that runs as it is.
 */
rephrase_fn *dialect_find(const struct phrase *others, const struct slice *argv, size_t argc);
rephrase_fn rephrase_as_nothing;

static inline bool rephrasing_run(struct rephrasing *rephrasing, const struct slice *argv,
                                  size_t argc)
{
    return rephrasing->run(rephrasing->context, argv, argc);
}

/* Putting a command together, and running it. */

static inline void rephrasing_add(struct rephrasing *rephrasing, const struct slice *words,
                                  size_t count)
{
    buffer_append(rephrasing->words, (struct slice){(const char *)words, count * sizeof *words});
}

static inline bool rephrasing_finish(struct rephrasing *rephrasing)
{
    size_t count = BUFFER_COUNT(rephrasing->words, struct slice);
    rephrasing->words->len = 0;
    return rephrasing_run(rephrasing, BUFFER_ITEMS(rephrasing->words, struct slice), count);
}
