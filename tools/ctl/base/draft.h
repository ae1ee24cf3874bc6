/* A file that appears under its name only when it is whole and on disk. Only its owner can read it.
 */
#pragma once

#include "tools/ctl/base/ctl.h"

struct draft {
    const char *path;
    struct buffer temporary_path;
    FILE *file;
};

/* It must be closed in either case. */
bool draft_open(struct draft *draft, struct ctl *ctl, const char *path);
bool draft_write(struct draft *draft, struct ctl *ctl, struct slice bytes);
bool draft_publish(struct draft *draft, struct ctl *ctl);
/* Removes it, unless it was published. */
void draft_close(struct draft *draft);
