/* A user, and the rules of ACL SETUSER that shape it. */
#pragma once

#include "node/access/selector.h"

enum {
    PASSWORD_HASH_BYTES = 32
};

struct password_hash {
    unsigned char bytes[PASSWORD_HASH_BYTES];
};

struct acl_user {
    bool unrestricted; /* nothing need be checked */
    bool enabled;
    bool no_password;
    bool skips_sanitizing; /* only remembered: payloads are always checked */
    char *name;
    struct buffer passwords; /* struct password_hash */
    struct buffer selectors; /* struct acl_selector; the first is the user's own */
};

static inline struct acl_selector *acl_user_selectors(const struct acl_user *user)
{
    return BUFFER_ITEMS(&user->selectors, struct acl_selector);
}

static inline size_t acl_user_selector_count(const struct acl_user *user)
{
    return BUFFER_COUNT(&user->selectors, struct acl_selector);
}

/* Off, with no password and no right. */
struct acl_user *acl_user_create(struct slice name, const struct acl_vocabulary *vocabulary);
struct acl_user *acl_user_copy(const struct acl_user *user);
void acl_user_destroy(struct acl_user *user);

/* Applies the rules in order; those of a selector may be spread over several words. On failure
 * the user is half changed, and the error names the rule, unless it holds a password. */
bool acl_user_apply(struct acl_user *user, const struct acl_vocabulary *vocabulary,
                    const struct slice *rules, size_t count, struct buffer *error);
/* Leaves this one password, or with an empty one, the need for none. */
void acl_user_set_password(struct acl_user *user, struct slice password);
/* Takes the same time whether or not the password is near a right one. The user may be NULL. */
bool acl_user_accepts(const struct acl_user *user, struct slice password);

/* The name, then rules that make the same user again. */
void acl_user_describe(const struct acl_user *user, struct buffer *text);
void acl_describe_hash(const struct password_hash *hash, struct buffer *text);
