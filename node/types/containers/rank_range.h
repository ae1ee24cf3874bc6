#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The members with ranks first to first + count - 1. */
struct rank_range {
    size_t first;
    size_t count;
    bool is_reversed; /* the last of them is visited first */
};
