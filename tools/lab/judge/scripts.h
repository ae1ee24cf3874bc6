/* The scripts and functions that have passed the front. */
#pragma once

#include "proto/buffer.h"
#include "tools/lab/judge/traits.h"

enum {
    SCRIPTS_KEPT = 256,
    SHA1_DIGITS = 40
};

struct known_script {
    char hash[SHA1_DIGITS + 1];
    struct buffer source;
    struct script_traits traits;
};

/* The latest scripts. All zeroes is none. */
struct scripts {
    struct known_script known[SCRIPTS_KEPT];
    size_t count;
    bool has_libraries;
    struct script_traits libraries; /* of all functions together */
};

/* Both return NULL for a script that is too long to keep, or unknown. */
const struct known_script *scripts_add(struct scripts *scripts, const struct catalog *catalog,
                                       struct slice source);
const struct known_script *scripts_find(const struct scripts *scripts, struct slice hash);
void scripts_add_library(struct scripts *scripts, struct script_traits traits);
void scripts_free(struct scripts *scripts);
