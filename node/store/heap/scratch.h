/* Working room for the length of a call: on the stack, unless the input is large. */
#pragma once

#include "proto/memory.h"

struct scratch {
    char *large;
    char small[1024];
};

static inline char *scratch_open(struct scratch *scratch, size_t size)
{
    scratch->large = size > sizeof scratch->small ? memory_allocate(size) : NULL;
    return scratch->large != NULL ? scratch->large : scratch->small;
}

static inline void scratch_close(struct scratch *scratch)
{
    if (scratch->large != NULL)
        free(scratch->large);
}
