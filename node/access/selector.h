/* Rules about commands, keys and channels. */
#pragma once

#include "node/types/call/command.h"

struct acl_pattern {
    char *text;
    size_t len;
    bool is_prefix;         /* plain text and one final star, which needs no glob matching */
    enum key_access access; /* for keys */
};

/* A command that is allowed only with this first argument, as in +select|0. */
struct acl_first_argument {
    size_t command_id;
    char *text;
};

/* A set of permissions. A command runs if any one selector of its user allows all of it. */
struct acl_selector {
    uint64_t commands[COMMANDS_MAX / 64]; /* a bit for each id */
    bool starts_from_all;                 /* +@all, not -@all, comes before command_rules */
    struct buffer command_rules;          /* char *, in lower case */
    struct buffer first_arguments;        /* struct acl_first_argument */
    bool all_keys;
    bool all_channels;
    bool all_databases;
    struct buffer databases; /* unsigned, ascending */
    struct buffer keys;      /* struct acl_pattern */
    struct buffer channels;  /* struct acl_pattern */
};

/* What rules are read against. */
struct acl_vocabulary {
    struct command_table *commands;
    bool channels_by_default;
};

/* A command is in a category if it has any of the flags, is in a group of its name, or is named. */
struct acl_category {
    const char *name;
    unsigned flags;
    const char *also[2];
};

enum {
    ACL_CATEGORIES_MAX = 64
};

struct acl_categories {
    size_t count;
    struct acl_category items[ACL_CATEGORIES_MAX];
};

/* Redis's, and any that a type adds. */
void acl_categories_list(struct acl_categories *all);
bool acl_category_find(struct slice name, struct acl_category *category);
bool acl_category_has(const struct acl_category *category, const struct served_command *command);

/* With no right to any command or key. */
struct acl_selector acl_selector_make(const struct acl_vocabulary *vocabulary);
struct acl_selector acl_selector_copy(const struct acl_selector *selector);
void acl_selector_free(struct acl_selector *selector);

/* Returns why the rule is refused, or NULL. */
const char *acl_selector_apply(struct acl_selector *selector,
                               const struct acl_vocabulary *vocabulary, struct slice rule);
/* Call after the last rule: merges the patterns that were given more than once. */
void acl_selector_finish(struct acl_selector *selector);
bool acl_selector_is_unrestricted(const struct acl_selector *selector);
bool acl_selector_has_database(const struct acl_selector *selector, unsigned database);

/* These append rules, with spaces between them. */
void acl_describe_keys(const struct acl_selector *selector, struct buffer *text);
void acl_describe_channels(const struct acl_selector *selector, struct buffer *text);
/* Nothing for all, or for none. */
void acl_describe_databases(const struct acl_selector *selector, struct buffer *text);
void acl_describe_commands(const struct acl_selector *selector, struct buffer *text);
