/* The rules of `coordinator` and the directives that depend on it. Private to this folder. */
#pragma once

#include "node/config/directive.h"

/* What a coordinator makes the default of a directive that was not given. */
struct implied_default {
    const char *name;
    const char *value;
};

enum {
    IMPLIED_DEFAULT_COUNT = 2
};
extern const struct implied_default coordinated_defaults[IMPLIED_DEFAULT_COUNT];

/* Once the file and the flags are read: checks them as a whole, and applies those defaults. */
bool coordination_settle(struct config *config, struct buffer *error);
/* Why a node that has a coordinator cannot take this value, or NULL. */
const char *coordination_refusal(const struct config *config, const struct directive *directive,
                                 struct slice value);
