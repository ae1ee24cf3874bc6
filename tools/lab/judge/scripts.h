/* What a Lua script can do, as far as its text shows. A script is *plain* if each of its calls
 * names its command in quotes and its key as KEYS[...]. Any other may write any key. */
#pragma once

#include "proto/buffer.h"
#include "tools/lab/judge/catalog.h"

struct script_traits {
    bool is_plain;
    /* Of all its calls. COMMAND_VARIES stands for its reads and its own use of chance or order. */
    unsigned flags;
};

struct script_traits script_examine(const struct catalog *catalog, struct slice source);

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
