#include "node/types/call/lookahead.h"

struct request_keys {
    struct lookahead *ahead;
    unsigned database;
    const struct slice *argv;
};

static inline void add_key(void *context, size_t position, enum key_access access)
{
    (void)access;
    const struct request_keys *request = context;
    struct lookahead *ahead = request->ahead;
    if (ahead->count < LOOKAHEAD_KEYS_MAX)
        ahead->hints[ahead->count++] =
            (struct key_hint){request->database, request->argv[position], SLICE(""), 0};
}

void lookahead_add_several(struct lookahead *ahead, const struct command *row, unsigned database,
                           const struct slice *argv, size_t argc)
{
    struct request_keys request = {ahead, database, argv};
    struct key_range range = row->keys[0];
    if (range.last != -1 || row->keys[1].first != 0 || row->find_keys != NULL) {
        command_each_key(row, argv, argc, add_key, &request);
        return;
    }
    for (size_t position = (size_t)range.first; position < argc; position += (size_t)range.step)
        add_key(&request, position, range.access);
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
