/* The compiled form of the store's libraries. The store holds the sources, and any module may
 * change them there; they are compiled when they are next needed. A function that fails appends the
 * cause to error, without an error code. */
#pragma once

#include "node/scripting/functions/catalog.h"

struct libraries {
    struct vm vm;
    struct catalog catalog;
    uint64_t version; /* the store's functions_version that the catalog reflects */
};

enum install_policy {
    INSTALL_APPEND,  /* fails if a library exists */
    INSTALL_REPLACE, /* replaces libraries of the same names */
    INSTALL_FLUSH,   /* replaces all */
};

void libraries_init(struct libraries *libraries, struct script_host *host);
void libraries_free(struct libraries *libraries);

struct catalog *libraries_catalog(struct libraries *libraries);
/* Its data is NULL if the store has no such library. */
struct slice libraries_source(const struct libraries *libraries, struct slice name);
/* NULL if there is none; otherwise the vm holds it. */
const struct function *libraries_prepare_function(struct libraries *libraries, struct slice name,
                                                  struct buffer *error);

/* Stores all of them, or changes nothing. */
bool libraries_install(struct libraries *libraries, const struct slice *sources, size_t count,
                       enum install_policy policy, struct buffer *error);
/* False if there is none of that name. */
bool libraries_delete(struct libraries *libraries, struct slice name);
void libraries_flush(struct libraries *libraries);
