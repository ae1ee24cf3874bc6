/* What COMMAND tells a proxy or a cluster's client, and a node itself has no use for. */
#pragma once

#include "node/types/call/command.h"

/* Keys that a row's ranges do not cover. With neither a keyword nor a start, only COMMAND GETKEYS
 * can find them. */
struct key_search {
    const char *command;
    enum key_access access;
    const char *keyword; /* the keys follow it */
    int start;           /* where they are, or from where to look; negative is from the end */
    int last;            /* after the first key; negative is from the end */
    int limit;           /* 2 if the keys are only the first half of what follows */
    bool is_incomplete;
    bool is_channel; /* routed as a key, but is none */
};

/* The command's searches follow each other. Returns how many there are. */
size_t command_key_searches(const struct served_command *command, const struct key_search **first);

size_t command_tips(const struct served_command *command, const char *const **first);
