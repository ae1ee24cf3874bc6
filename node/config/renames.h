/* The `rename-command` lines. They apply in order, so a later one may take up an earlier one's
 * name. New names are secrets. */
#pragma once

#include "node/config/config.h"

struct config_rename {
    char *from;   /* both in lower case */
    char *to;     /* "" removes the command */
    char *origin; /* "FILE:LINE", for errors */
};

void config_add_rename(struct config *config, struct slice from, struct slice to,
                       const char *origin);
void config_drop_renames(struct config *config);

/* What clients must send for this command; "" if it is removed. */
const char *config_name_in_use(const struct config *config, const char *command);
/* The command that a new name stands for. Any other name comes back as it is. */
struct slice config_original_name(const struct config *config, struct slice name);
