/* Loads a library when it is first needed. Linking one that most nodes never use would cost them
 * all the start-up time and the memory of it and of the many that it needs in turn. */
#pragma once

#include "proto/buffer.h"

struct library_function {
    const char *name;
    void *pointer; /* the address of a pointer to a function */
};

/* Both take `prefix` and `name` so that a list of names, as a macro, gives a struct of typed
 * pointers and the table that fills it. */
#define LIBRARY_POINTER(prefix, name) __typeof__(prefix##name) *(name);
#define LIBRARY_FUNCTION(pointers, prefix, name) {#prefix #name, (void *)&(pointers).name},

/* Sets all the pointers, or appends the cause. The library stays until the process ends. */
bool shared_library_load(const char *file, const struct library_function *functions, size_t count,
                         struct buffer *error);
