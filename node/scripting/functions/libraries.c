#include "node/scripting/functions/libraries.h"

#include "node/scripting/run/shebang.h"
#include "node/store/table/index.h"

enum {
    NEW_LOAD_TIMEOUT_MS = 500,
    /* A stored library has loaded in time once, and must not fail on a slower node. */
    STORED_LOAD_TIMEOUT_MS = 10 * NEW_LOAD_TIMEOUT_MS,
};

static struct store *store_of(const struct libraries *libraries)
{
    return libraries->vm.host->store;
}

void libraries_init(struct libraries *libraries, struct script_host *host)
{
    *libraries = (struct libraries){.vm = {.host = host, .furnish = library_furnish}};
    catalog_init(&libraries->catalog, host);
}

void libraries_free(struct libraries *libraries)
{
    vm_close(&libraries->vm);
    catalog_clear(&libraries->catalog, &libraries->vm);
}

struct slice libraries_source(const struct libraries *libraries, struct slice name)
{
    const struct entry *entry = index_find_entry(&store_of(libraries)->functions, name);
    return entry != NULL ? entry_value(entry) : (struct slice){0};
}

static bool compile_stored(struct libraries *libraries, struct slice name, struct buffer *error)
{
    struct vm *vm = &libraries->vm;
    struct slice source = libraries_source(libraries, name);
    struct library *library = library_create(vm, name, source);
    if (!library_load(vm, library, source, STORED_LOAD_TIMEOUT_MS, error) ||
        !catalog_has_room(&libraries->catalog, library, NULL, error)) {
        library_destroy(vm, library);
        return false;
    }
    catalog_drop(&libraries->catalog, vm, slice_of(library->name));
    catalog_add(&libraries->catalog, library);
    return true;
}

static void add_if_missing(void *context, struct entry *stored)
{
    struct libraries *libraries = context;
    struct slice name = entry_key(stored);
    struct buffer error = {0};
    if (catalog_find(&libraries->catalog, name) == NULL &&
        !compile_stored(libraries, name, &error)) {
        log_warning(libraries->vm.host->log, "Library %.*s has no functions: %s",
                    SLICE_FORMAT(name), error.data);
        catalog_add(&libraries->catalog, library_create(&libraries->vm, name, entry_value(stored)));
    }
    buffer_free(&error);
}

static void follow_store(struct libraries *libraries)
{
    struct vm *vm = &libraries->vm;
    for (struct library *next = TAILQ_FIRST(&libraries->catalog.libraries); next != NULL;) {
        const struct library *library = next;
        next = TAILQ_NEXT(library, in_catalog);
        struct slice source = libraries_source(libraries, slice_of(library->name));
        if (source.data == NULL || library->function_count == 0 ||
            !library_has_source(vm, library, source))
            catalog_drop(&libraries->catalog, vm, slice_of(library->name));
    }
    table_each(&store_of(libraries)->functions, add_if_missing, libraries);
    libraries->version = store_of(libraries)->functions_version;
}

struct catalog *libraries_catalog(struct libraries *libraries)
{
    if (libraries->version != store_of(libraries)->functions_version)
        follow_store(libraries);
    return &libraries->catalog;
}

const struct function *libraries_prepare_function(struct libraries *libraries, struct slice name,
                                                  struct buffer *error)
{
    const struct function *function = catalog_find_function(libraries_catalog(libraries), name);
    if (function != NULL && !vm_holds(&libraries->vm, function->program.handle)) {
        if (!compile_stored(libraries, slice_of(function->library->name), error))
            return NULL;
        function = catalog_find_function(libraries_catalog(libraries), name);
    }
    if (function == NULL)
        buffer_printf(error, "Function not found");
    return function;
}

static bool stage_named(struct libraries *libraries, struct catalog *staged, struct slice name,
                        struct slice source, enum install_policy policy, struct buffer *error)
{
    if (catalog_find(staged, name) != NULL ||
        (policy == INSTALL_APPEND && libraries_source(libraries, name).data != NULL)) {
        buffer_printf(error, "Library '%.*s' already exists", SLICE_FORMAT(name));
        return false;
    }
    struct library *library = library_create(&libraries->vm, name, source);
    if (!library_load(&libraries->vm, library, source, NEW_LOAD_TIMEOUT_MS, error) ||
        !catalog_has_room(staged, library, NULL, error)) {
        library_destroy(&libraries->vm, library);
        return false;
    }
    catalog_add(staged, library);
    return true;
}

static bool stage(struct libraries *libraries, struct catalog *staged, struct slice source,
                  enum install_policy policy, struct buffer *error)
{
    struct buffer name = {0};
    bool is_staged = shebang_library_name(source, &name, error) &&
                     stage_named(libraries, staged, buffer_slice(&name), source, policy, error);
    buffer_free(&name);
    return is_staged;
}

static void commit(struct libraries *libraries, struct catalog *staged, const struct slice *sources,
                   enum install_policy policy)
{
    struct store *store = store_of(libraries);
    if (policy == INSTALL_FLUSH) {
        catalog_clear(&libraries->catalog, &libraries->vm);
        store_set_function(store, SLICE(""), SLICE(""));
    }
    struct library *library;
    TAILQ_FOREACH (library, &staged->libraries, in_catalog) {
        struct slice name = slice_of(library->name);
        /* A replica that is Redis loads them in turn, and an earlier one may take this one's names.
         */
        if (library != TAILQ_FIRST(&staged->libraries) &&
            catalog_find(&libraries->catalog, name) != NULL)
            store_set_function(store, name, SLICE(""));
        catalog_drop(&libraries->catalog, &libraries->vm, name);
    }
    while ((library = TAILQ_FIRST(&staged->libraries)) != NULL) {
        catalog_add(&libraries->catalog, catalog_take(staged, library));
        store_set_function(store, slice_of(library->name), *sources++);
    }
    libraries->version = store->functions_version;
}

bool libraries_install(struct libraries *libraries, const struct slice *sources, size_t count,
                       enum install_policy policy, struct buffer *error)
{
    const struct catalog *present = libraries_catalog(libraries);
    struct catalog staged;
    catalog_init(&staged, libraries->vm.host);
    bool fits = true;
    for (size_t i = 0; i < count && fits; i++)
        fits = stage(libraries, &staged, sources[i], policy, error);
    const struct library *library;
    TAILQ_FOREACH (library, &staged.libraries, in_catalog)
        fits =
            fits && (policy == INSTALL_FLUSH || catalog_has_room(present, library, &staged, error));
    if (fits)
        commit(libraries, &staged, sources, policy);
    catalog_clear(&staged, &libraries->vm);
    return fits;
}

bool libraries_delete(struct libraries *libraries, struct slice name)
{
    if (catalog_find(libraries_catalog(libraries), name) == NULL)
        return false;
    catalog_drop(&libraries->catalog, &libraries->vm, name);
    store_set_function(store_of(libraries), name, SLICE(""));
    libraries->version = store_of(libraries)->functions_version;
    return true;
}

void libraries_flush(struct libraries *libraries)
{
    libraries_free(libraries);
    store_set_function(store_of(libraries), SLICE(""), SLICE(""));
}
