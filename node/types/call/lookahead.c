#include "node/types/call/lookahead.h"

struct request_keys {
    struct lookahead *ahead;
    unsigned database;
    const struct slice *argv;
};

static void add_key(void *context, size_t position, enum key_access access)
{
    (void)access;
    const struct request_keys *request = context;
    struct lookahead *ahead = request->ahead;
    if (ahead->count < LOOKAHEAD_KEYS_MAX)
        ahead->hints[ahead->count++] =
            (struct key_hint){request->database, request->argv[position], SLICE(""), 0};
}

/* Apart, so that a command with one key needs no frame for it. */
static __attribute__((noinline)) void add_each_key(struct lookahead *ahead,
                                                   const struct command *row, unsigned database,
                                                   const struct slice *argv, size_t argc)
{
    command_each_key(row, argv, argc, add_key, &(struct request_keys){ahead, database, argv});
}

void lookahead_add(struct lookahead *ahead, const struct command *row, unsigned database,
                   const struct slice *argv, size_t argc)
{
    if (row->keys[0].first == 0 || !command_takes(row, argc))
        return;
    if (row->keys[0].last != 1 || row->keys[0].first != 1 || row->keys[1].first != 0) {
        add_each_key(ahead, row, database, argv, argc);
        return;
    }
    size_t member = row->member_at != 0 ? row->member_at : 2;
    ahead->hints[ahead->count++] =
        (struct key_hint){database, argv[1], member < argc ? argv[member] : SLICE(""),
                          row->offset_for != NULL ? row->offset_for(argv, argc) : 0};
}

void lookahead_arguments(const struct store *store, unsigned database, const struct slice *argv,
                         size_t argc, size_t step)
{
    struct lookahead ahead;
    ahead.count = 0;
    for (size_t i = 0; i < argc && !lookahead_is_full(&ahead); i += step)
        ahead.hints[ahead.count++] = (struct key_hint){database, argv[i], SLICE(""), 0};
    lookahead_prefetch(&ahead, store);
}
