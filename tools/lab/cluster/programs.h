/* The programs that a lab runs. */
#pragma once

#include "tools/lab/base/files.h"
#include "tools/lab/cluster/options.h"

struct programs {
    struct path server;
    struct path sentinel;
    struct path etcd;
    struct path faketime; /* the library; empty if nodes run on real clocks */
    char title[64];       /* such as "Redis 8.8.0" */
    bool is_lapse;
};

bool programs_find(struct programs *programs, const struct options *options,
                   struct failure *failure);
/* Whether the server lacks that directive or command because only lapse has it. */
bool programs_lack(const struct programs *programs, struct slice name);
bool is_lapse_only(struct slice name);
