/* What a Lua script can do, as far as its text shows. A script is *plain* if each of its calls
 * names its command in quotes, and its key as KEYS[...] or a local that only stands for that. Any
 * other may write any key. */
#pragma once

#include "tools/lab/judge/catalog.h"

struct script_traits {
    bool is_plain;
    /* Of all its calls. COMMAND_VARIES stands for its reads and its own use of chance or order, and
     * COMMAND_ALWAYS_CHANGES only for a call that it makes on every run. */
    unsigned flags;
};

struct script_traits traits_of_script(const struct catalog *catalog, struct slice source);
/* Its functions must call their first parameter `keys` or KEYS. */
struct script_traits traits_of_library(const struct catalog *catalog, struct slice source);
