/* A set of libraries, which it owns, and their functions by name. */
#pragma once

#include "node/scripting/functions/library.h"

struct catalog {
    TAILQ_HEAD(, library) libraries;
    struct table by_name;
    struct table functions;
    const struct function *latest; /* that was looked up, or NULL */
};

void catalog_init(struct catalog *catalog, const struct script_host *host);
/* Frees all. It can be used again. */
void catalog_clear(struct catalog *catalog, struct vm *vm);

/* Both give NULL if there is none. A function's name is in any letter case. */
struct library *catalog_find(const struct catalog *catalog, struct slice name);
const struct function *catalog_find_function(struct catalog *catalog, struct slice name);

/* Whether the library's functions can join the catalog, once its namesake and those of the
 * libraries in `arriving`, which may be NULL, have left. */
bool catalog_has_room(const struct catalog *catalog, const struct library *library,
                      const struct catalog *arriving, struct buffer *error);
/* No name of the library or its functions may be in use. */
void catalog_add(struct catalog *catalog, struct library *library);
/* Hands the library to the caller. */
struct library *catalog_take(struct catalog *catalog, struct library *library);
/* Destroys the library of this name, if there is one. */
void catalog_drop(struct catalog *catalog, struct vm *vm, struct slice name);
