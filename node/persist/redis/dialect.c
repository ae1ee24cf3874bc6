#include "node/persist/redis/dialect.h"

#include "node/persist/redis/replay.h"

static bool note_request(struct rephrasing *rephrasing, const struct slice *argv, size_t argc)
{
    (void)argc;
    struct redis_replay *replay = rephrasing->context;
    replay->wants_ack |= slice_is(argv[1], "getack");
    return true;
}

/* Redis does not say why a key goes, so its deadline has to. */
static bool delete_keys(struct rephrasing *rephrasing, const struct slice *argv, size_t argc)
{
    struct store *store = rephrasing->store;
    for (size_t i = 1; i < argc; i++) {
        struct key_ref ref = key_find_stored(store, rephrasing->database, argv[i]);
        if (ref.entry != NULL)
            key_delete(&ref, store->now_ms > entry_deadline(ref.entry) ? EVENT_EXPIRED : EVENT_DEL);
    }
    return true;
}

const struct phrase redis_dialect[] = {
    PHRASE("del", 2, .rephrase = delete_keys),
    PHRASE("unlink", 2, .rephrase = delete_keys),
    PHRASE("multi", 1, .rephrase = rephrase_as_nothing),
    PHRASE("exec", 1, .rephrase = rephrase_as_nothing),
    PHRASE("ping", 1, .rephrase = rephrase_as_nothing),
    PHRASE("replconf", 2, .rephrase = note_request),
    {.rephrase = NULL},
};
