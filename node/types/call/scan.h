/* What SCAN, HSCAN, SSCAN and ZSCAN share. */
#pragma once

#include "node/types/call/call.h"

enum scan_option {
    SCAN_TYPE = 1,
    SCAN_NOVALUES = 2,
    SCAN_NOSCORES = 4
};

struct scan {
    struct call *call;
    uint64_t cursor;
    size_t count;
    struct slice pattern;
    bool has_pattern;
    struct slice type;
    bool has_type;
    bool without_values;

    entry_fn *visit;
    uint64_t next_cursor;
    size_t reply_mark;
    size_t seen_count;
    size_t element_count; /* add one for each element that you write to call->reply */
};

/* Reads the cursor. Redis looks at the key after this, and at the options last. */
bool scan_begin(struct scan *scan, struct call *call, size_t cursor_position);
/* allowed: those of enum scan_option that the command has. */
bool scan_read_options(struct scan *scan, size_t first_position, unsigned allowed);

/* Writes the name to the reply if it matches, and says whether it did. */
bool scan_offer(struct scan *scan, struct slice name);
/* Visits about count entries, with the scan as context, and moves the cursor on. */
void scan_step(struct scan *scan, const struct table *table, entry_fn *visit);
/* Completes the reply. Without scan_step, it says that the scan is over. */
void scan_end(struct scan *scan);
