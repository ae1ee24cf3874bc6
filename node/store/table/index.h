/* Bytes or pointers by name, in a table that is no keyspace. */
#pragma once

#include "node/store/table/table.h"

/* Both need the name to be absent. The second returns the table's copy of it, which stays until it
 * is removed. */
struct entry *index_add(struct table *index, struct slice name, struct slice value);
struct slice index_put(struct table *index, struct slice name, void *item);
/* The name must be there. */
void index_remove(struct table *index, struct slice name);

/* Both give NULL if the name is absent. */
static inline struct entry *index_find_entry(const struct table *index, struct slice name)
{
    return index->count > 0 ? table_find(index, name, table_hash(index, name)) : NULL;
}

static inline void *index_find(const struct table *index, struct slice name)
{
    const struct entry *entry = index_find_entry(index, name);
    return entry != NULL ? entry_pointer(entry) : NULL;
}

/* For an index whose names are all lower case. */
void *index_find_any_case(const struct table *index, struct slice name);
/* A copy to free. */
char *index_lower_case(struct slice name);
