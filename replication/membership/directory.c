#include "replication/membership/directory.h"

#include "proto/memory.h"

/* Where the name is, or belongs. */
static size_t place_of(const struct directory *directory, struct slice name)
{
    size_t low = 0;
    for (size_t high = directory_count(directory); low < high;) {
        size_t middle = (low + high) / 2;
        if (slice_compare(slice_of(directory_at(directory, middle)->name), name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct directory_entry *directory_find(const struct directory *directory, struct slice name)
{
    size_t place = place_of(directory, name);
    struct directory_entry *entry =
        place < directory_count(directory) ? directory_at(directory, place) : NULL;
    return entry != NULL && slice_equal(slice_of(entry->name), name) ? entry : NULL;
}

/* NULL if the key is not a shard's. */
static struct directory_entry *entry_for_key(struct directory *directory, struct slice key)
{
    struct slice prefix = SLICE(SHARD_KEY_PREFIX);
    if (key.len <= prefix.len || memcmp(key.data, prefix.data, prefix.len) != 0 ||
        memchr(key.data, '\0', key.len) != NULL)
        return NULL;
    struct slice name = slice_after(key, prefix.len);
    struct directory_entry *entry = directory_find(directory, name);
    if (entry == NULL) {
        entry = memory_allocate(sizeof *entry);
        *entry = (struct directory_entry){.name = memory_copy_text(name),
                                          .number = directory_count(directory)};
        LIST_INSERT_HEAD(&directory->by_change, entry, by_change);
        buffer_insert(&directory->entries, place_of(directory, name) * sizeof(void *),
                      (struct slice){(const char *)&entry, sizeof(void *)});
    }
    return entry;
}

static void take(struct directory *directory, const struct coordinator_entry *news,
                 bool is_snapshot)
{
    struct directory_entry *entry = entry_for_key(directory, news->key);
    if (entry == NULL || (!is_snapshot && news->revision <= entry->revision))
        return;
    entry->revision = news->revision;
    entry->is_deleted = news->is_deleted;
    buffer_free(&entry->fault);
    struct shard_record record;
    if (!news->is_deleted && record_decode(news->value, &record, &entry->fault)) {
        record_free(&entry->record);
        entry->record = record;
    }
    entry->change_count = ++directory->change_count;
    LIST_REMOVE(entry, by_change);
    LIST_INSERT_HEAD(&directory->by_change, entry, by_change);
}

void directory_take_snapshot(struct directory *directory, const struct coordinator_entry *entries,
                             size_t count)
{
    directory->change_count++;
    for (size_t i = 0; i < directory_count(directory); i++) {
        directory_at(directory, i)->is_deleted = true;
        directory_at(directory, i)->revision = 0;
        directory_at(directory, i)->change_count = directory->change_count;
    }
    for (size_t i = 0; i < count; i++)
        take(directory, &entries[i], true);
}

void directory_take_changes(struct directory *directory, const struct coordinator_entry *entries,
                            size_t count)
{
    for (size_t i = 0; i < count; i++)
        take(directory, &entries[i], false);
}

void directory_free(struct directory *directory)
{
    for (size_t i = 0; i < directory_count(directory); i++) {
        struct directory_entry *entry = directory_at(directory, i);
        record_free(&entry->record);
        buffer_free(&entry->fault);
        free(entry->name);
        free(entry);
    }
    buffer_free(&directory->entries);
    LIST_INIT(&directory->by_change);
}
