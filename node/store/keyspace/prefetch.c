/* Runs the steps of many lookups side by side, so that their cache misses overlap. */
#include "node/store/keyspace/usage.h"
#include "node/store/keyspace/value.h"

#include <sys/param.h>

enum {
    CACHE_LINE = 64,
    VALUE_BYTES_MAX = 512
};

const struct table_guess NO_GUESS;

static inline void prefetch_value(const struct entry *entry, size_t wanted_offset)
{
    size_t size = entry_size(entry);
    if (size <= CACHE_LINE)
        return;
    if (wanted_offset > 0 && size > VALUE_BYTES_MAX) {
        if (wanted_offset < entry_value(entry).len)
            prefetch_line(entry_value(entry).data + wanted_offset);
        return;
    }
    size = size < VALUE_BYTES_MAX ? size : VALUE_BYTES_MAX;
    for (size_t offset = CACHE_LINE; offset < size; offset += CACHE_LINE)
        prefetch_line((const char *)entry + offset + CACHE_LINE - 1);
}

static void prefetch_window(const struct store *store, const struct key_hint *hints, size_t count,
                            struct table_guess *guesses)
{
    for (size_t i = 0; i < count; i++) {
        guesses[i].table = &store->databases[hints[i].database].keys;
        guesses[i].key = hints[i].key;
    }
    table_guess_all(guesses, count);

    struct table_guess members[PREFETCH_WINDOW];
    size_t member_count = 0;
    const struct entry *others[PREFETCH_WINDOW];
    size_t other_count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct entry *entry = guesses[i].entry;
        if (entry == NULL) {
            ghosts_prefetch(&store->usage->ghosts, guesses[i].hash);
            continue;
        }
        prefetch_value(entry, hints[i].offset);
        if (!entry->indirect)
            continue;
        prefetch_line(entry_pointer(entry));
        const struct value_ops *ops = value_ops_of(entry->type);
        struct slice name = hints[i].member;
        if (ops->member_table != NULL && name.len > 0 && name.len <= PREFETCHED_NAME_MAX)
            members[member_count++] =
                (struct table_guess){.table = ops->member_table(entry), .key = name};
        else if (ops->prefetch != NULL)
            others[other_count++] = entry;
    }
    if (member_count > 0)
        table_guess_all(members, member_count);
    for (unsigned round = 0; round < 2; round++) {
        for (size_t i = 0; i < other_count; i++)
            value_ops_of(others[i]->type)->prefetch(others[i], round);
    }
}

void store_prefetch(const struct store *store, const struct key_hint *hints, size_t count)
{
    struct table_guess guesses[PREFETCH_WINDOW];
    for (size_t done = 0; done < count; done += PREFETCH_WINDOW)
        prefetch_window(store, hints + done, MIN(count - done, PREFETCH_WINDOW), guesses);
}

void store_guess(const struct store *store, const struct key_hint *hints, size_t count,
                 struct table_guess *guesses)
{
    for (size_t done = 0; done < count; done += PREFETCH_WINDOW)
        prefetch_window(store, hints + done, MIN(count - done, PREFETCH_WINDOW), guesses + done);
    guesses[count] = NO_GUESS;
}
