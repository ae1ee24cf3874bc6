/* One compiled library and the functions that it registers. */
#pragma once

#include "node/scripting/run/run.h"

#include <sys/queue.h>

struct function {
    struct program program;
    char *key;         /* its name in lower case */
    char *description; /* or NULL */
    struct library *library;
    STAILQ_ENTRY(function) in_library;
};

struct library {
    char *name;
    uint64_t source_hash;
    STAILQ_HEAD(, function) functions;
    size_t function_count;
    TAILQ_ENTRY(library) in_catalog;
};

/* With no functions. */
struct library *library_create(struct vm *vm, struct slice name, struct slice source);
/* Runs the source, which registers the functions. On failure there are none, and the cause is
 * appended to error. */
bool library_load(struct vm *vm, struct library *library, struct slice source, int64_t timeout_ms,
                  struct buffer *error);
bool library_has_source(const struct vm *vm, const struct library *library, struct slice source);
void library_destroy(struct vm *vm, struct library *library);

/* For the vm in which libraries load. */
void library_furnish(lua_State *lua);
