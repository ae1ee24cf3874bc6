/* Whether a user may run a command. */
#pragma once

#include "node/access/user.h"

/* Ascending by how far a command got. */
enum acl_reason {
    DENIED_NOTHING,
    DENIED_AUTH,
    DENIED_DATABASE,
    DENIED_COMMAND,
    DENIED_KEY,
    DENIED_CHANNEL,
    DENIED_REASON_COUNT,
};

struct acl_denial {
    enum acl_reason reason;
    size_t position; /* of the key, channel or database, if one is named */
};

/* The arity must be right. */
struct acl_denial acl_check(const struct acl_user *user, const struct served_command *command,
                            unsigned database, const struct slice *argv, size_t argc);
/* For SORT's BY and GET, which read keys that the arguments do not name. */
bool acl_may_read_every_key(const struct acl_user *user, const struct served_command *command,
                            unsigned database, const struct slice *argv, size_t argc);
bool acl_may_read_key(const struct acl_user *user, struct slice key);
/* A subscriber's pattern must be one of the user's, letter for letter. */
bool acl_may_use_channel(const struct acl_user *user, struct slice name, bool is_pattern);
