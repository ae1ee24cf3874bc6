#include "node/scripting/functions/catalog.h"

#include "node/store/table/index.h"

void catalog_init(struct catalog *catalog, const struct script_host *host)
{
    catalog->latest = NULL;
    TAILQ_INIT(&catalog->libraries);
    table_init(&catalog->by_name, host->heap, host->store->seed);
    table_init(&catalog->functions, host->heap, host->store->seed);
}

void catalog_add(struct catalog *catalog, struct library *library)
{
    TAILQ_INSERT_TAIL(&catalog->libraries, library, in_catalog);
    index_put(&catalog->by_name, slice_of(library->name), library);
    struct function *function;
    STAILQ_FOREACH(function, &library->functions, in_library)
    index_put(&catalog->functions, slice_of(function->key), function);
}

struct library *catalog_take(struct catalog *catalog, struct library *library)
{
    catalog->latest = NULL;
    TAILQ_REMOVE(&catalog->libraries, library, in_catalog);
    index_remove(&catalog->by_name, slice_of(library->name));
    const struct function *function;
    STAILQ_FOREACH(function, &library->functions, in_library)
    index_remove(&catalog->functions, slice_of(function->key));
    return library;
}

void catalog_drop(struct catalog *catalog, struct vm *vm, struct slice name)
{
    struct library *library = catalog_find(catalog, name);
    if (library != NULL)
        library_destroy(vm, catalog_take(catalog, library));
}

void catalog_clear(struct catalog *catalog, struct vm *vm)
{
    while (!TAILQ_EMPTY(&catalog->libraries))
        catalog_drop(catalog, vm, slice_of(TAILQ_FIRST(&catalog->libraries)->name));
}

bool catalog_has_room(const struct catalog *catalog, const struct library *library,
                      const struct catalog *arriving, struct buffer *error)
{
    const struct function *function;
    STAILQ_FOREACH(function, &library->functions, in_library)
    {
        const struct function *rival = index_find(&catalog->functions, slice_of(function->key));
        if (rival == NULL || strcmp(rival->library->name, library->name) == 0 ||
            (arriving != NULL && catalog_find(arriving, slice_of(rival->library->name))))
            continue;
        buffer_printf(error, "Function %s already exists", function->program.name);
        return false;
    }
    return true;
}

struct library *catalog_find(const struct catalog *catalog, struct slice name)
{
    return index_find(&catalog->by_name, name);
}

const struct function *catalog_find_function(struct catalog *catalog, struct slice name)
{
    if (catalog->latest == NULL || !slice_equal(name, slice_of(catalog->latest->program.name)))
        catalog->latest = index_find_any_case(&catalog->functions, name);
    return catalog->latest;
}
