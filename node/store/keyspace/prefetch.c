/* Runs the steps of many lookups side by side, so that their cache misses overlap. */
#include "node/store/keyspace/usage.h"
#include "node/store/keyspace/value.h"

enum {
    CACHE_LINE = 64,
    VALUE_BYTES_MAX = 512
};

static void prefetch_window(const struct store *store, const struct key_hint *hints, size_t count)
{
    uint64_t hashes[PREFETCH_WINDOW];
    const struct entry *entries[PREFETCH_WINDOW];
    for (size_t i = 0; i < count; i++) {
        const struct table *keys = &store->databases[hints[i].database].keys;
        hashes[i] = table_hash(keys, hints[i].key);
        table_prefetch_bucket(keys, hashes[i]);
    }
    for (size_t i = 0; i < count; i++)
        entries[i] = table_prefetch_entry(&store->databases[hints[i].database].keys, hashes[i]);

    size_t indirect[PREFETCH_WINDOW];
    size_t indirect_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (entries[i] == NULL) {
            ghosts_prefetch(&store->usage->ghosts, hashes[i]);
            continue;
        }
        size_t size = entry_size(entries[i]);
        if (hints[i].offset > 0 && size > VALUE_BYTES_MAX) {
            if (hints[i].offset < entry_value(entries[i]).len)
                prefetch_line(entry_value(entries[i]).data + hints[i].offset);
            continue;
        }
        size = size < VALUE_BYTES_MAX ? size : VALUE_BYTES_MAX;
        for (size_t offset = CACHE_LINE; offset < size; offset += CACHE_LINE)
            prefetch_line((const char *)entries[i] + offset + CACHE_LINE - 1);
        if (entries[i]->indirect && value_ops_of(entries[i]->type)->prefetch != NULL) {
            prefetch_line(entry_pointer(entries[i]));
            indirect[indirect_count++] = i;
        }
    }
    for (unsigned round = 0; round < 2; round++) {
        for (size_t i = 0; i < indirect_count; i++) {
            const struct entry *entry = entries[indirect[i]];
            value_ops_of(entry->type)->prefetch(entry, hints[indirect[i]].member, round);
        }
    }
}

void store_prefetch(const struct store *store, const struct key_hint *hints, size_t count)
{
    for (size_t done = 0; done < count; done += PREFETCH_WINDOW) {
        size_t left = count - done;
        prefetch_window(store, hints + done, left < PREFETCH_WINDOW ? left : PREFETCH_WINDOW);
    }
}
