#include "node/store/table/index.h"

#include "proto/memory.h"

#include <ctype.h>

struct entry *index_add(struct table *index, struct slice name, struct slice value)
{
    struct entry *entry = entry_create(index->heap, name, value.len, NO_DEADLINE);
    slice_copy_to(entry_value_bytes(entry), value);
    table_insert(index, table_hash(index, name), entry);
    return entry;
}

struct slice index_put(struct table *index, struct slice name, void *item)
{
    return entry_key(index_add(index, name, (struct slice){(const char *)&item, sizeof item}));
}

void index_remove(struct table *index, struct slice name)
{
    uint64_t hash = table_hash(index, name);
    struct entry *entry = table_find(index, name, hash);
    table_remove(index, hash, entry);
    entry_free(index->heap, entry);
}

char *index_lower_case(struct slice name)
{
    char *lower = memory_copy_text(name);
    for (size_t i = 0; i < name.len; i++)
        lower[i] = (char)tolower((unsigned char)lower[i]);
    return lower;
}

void *index_find_any_case(const struct table *index, struct slice name)
{
    void *item = index_find(index, name);
    if (item != NULL)
        return item;
    char *lower = index_lower_case(name);
    item = index_find(index, (struct slice){lower, name.len});
    free(lower);
    return item;
}
