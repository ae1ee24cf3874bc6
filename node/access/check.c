/* Whether a user's rules allow a command. */
#include "node/access/check.h"

#include "proto/glob.h"
#include "proto/number.h"

#include <limits.h>

struct key_check {
    const struct acl_selector *selector;
    const struct slice *argv;
    size_t denied_position; /* the first, or 0 */
};

static inline bool matches(const struct acl_pattern *pattern, struct slice name)
{
    if (!pattern->is_prefix)
        return glob_match((struct slice){pattern->text, pattern->len}, name);
    if (name.len < pattern->len - 1)
        return false;
    /* Prefixes are a few bytes long, too few to repay a call to memcmp. */
    for (size_t i = 0; i < pattern->len - 1; i++)
        if (pattern->text[i] != name.data[i])
            return false;
    return true;
}

static inline bool allows_key(const struct acl_selector *selector, struct slice key,
                              enum key_access access)
{
    const struct acl_pattern *patterns = BUFFER_ITEMS(&selector->keys, struct acl_pattern);
    for (size_t i = 0; i < BUFFER_COUNT(&selector->keys, struct acl_pattern); i++)
        if ((access & ~patterns[i].access & KEY_READ_WRITE) == 0 && matches(&patterns[i], key))
            return true;
    return selector->all_keys;
}

static void check_key(void *context, size_t position, enum key_access access)
{
    struct key_check *check = context;
    if (check->denied_position == 0 && !allows_key(check->selector, check->argv[position], access))
        check->denied_position = position;
}

/* A bad count of keys is left for the handler to refuse. */
static inline size_t first_denied_key(const struct acl_selector *selector,
                                      const struct command *row, const struct slice *argv,
                                      size_t argc)
{
    if (row->keys[0].last == 1 && row->keys[1].first == 0 && row->find_keys == NULL) {
        /* Most patterns allow both, and then the arguments need not be read. */
        if (row->access_for == NULL)
            return allows_key(selector, argv[1], row->keys[0].access) ? 0 : 1;
        if (allows_key(selector, argv[1], KEY_READ_WRITE))
            return 0;
    }
    struct key_check check = {selector, argv, 0};
    command_each_key(row, argv, argc, check_key, &check);
    return check.denied_position;
}

static bool allows_channel(const struct acl_selector *selector, struct slice name, bool is_pattern)
{
    const struct acl_pattern *patterns = BUFFER_ITEMS(&selector->channels, struct acl_pattern);
    for (size_t i = 0; i < BUFFER_COUNT(&selector->channels, struct acl_pattern); i++)
        if (is_pattern ? slice_equal(slice_of(patterns[i].text), name)
                       : matches(&patterns[i], name))
            return true;
    return selector->all_channels;
}

static size_t first_denied_channel(const struct acl_selector *selector, struct slice command,
                                   const struct slice *argv, size_t argc)
{
    bool is_pattern = slice_is(command, "psubscribe");
    if (slice_is(command, "publish") || slice_is(command, "spublish"))
        argc = 2;
    else if (!is_pattern && !slice_is(command, "subscribe") && !slice_is(command, "ssubscribe"))
        return 0;
    for (size_t i = 1; i < argc; i++)
        if (!allows_channel(selector, argv[i], is_pattern))
            return i;
    return 0;
}

static bool allows_first_argument(const struct acl_selector *selector, size_t id, struct slice text)
{
    const struct acl_first_argument *allowed =
        BUFFER_ITEMS(&selector->first_arguments, struct acl_first_argument);
    for (size_t i = 0; i < BUFFER_COUNT(&selector->first_arguments, struct acl_first_argument); i++)
        if (allowed[i].command_id == id && slice_is(text, allowed[i].text))
            return true;
    return false;
}

static bool names_database(struct slice command, const struct slice *argv, size_t position)
{
    if (slice_is(command, "copy"))
        return position > 3 && slice_is(argv[position - 1], "db");
    return slice_is(command, "select") || slice_is(command, "swapdb") ||
           (slice_is(command, "move") && position == 2);
}

static bool uses_current_database(const struct served_command *command)
{
    struct slice name = slice_of(command->full_name);
    if (command->group == &GROUP_PUBSUB || slice_is(name, "swapdb"))
        return false;
    return (command->flags & (CMD_READ | CMD_WRITE)) != 0 || command->row->keys[0].first > 0 ||
           command->group == &GROUP_KEYSPACE;
}

/* What is no number of a database is left for the handler to refuse. */
static struct acl_denial check_databases(const struct acl_selector *selector,
                                         const struct served_command *command, unsigned database,
                                         const struct slice *argv, size_t argc)
{
    struct slice name = slice_of(command->full_name);
    for (size_t i = 1; i < argc; i++) {
        int64_t named;
        if (names_database(name, argv, i) && number_parse_integer(argv[i], &named) && named >= 0 &&
            named <= INT_MAX && !acl_selector_has_database(selector, (unsigned)named))
            return (struct acl_denial){DENIED_DATABASE, i};
    }
    bool is_denied = slice_is(name, "flushall") || (uses_current_database(command) &&
                                                    !acl_selector_has_database(selector, database));
    return (struct acl_denial){is_denied ? DENIED_DATABASE : DENIED_NOTHING, 0};
}

static inline struct acl_denial check_selector(const struct acl_selector *selector,
                                               const struct served_command *command,
                                               unsigned database, const struct slice *argv,
                                               size_t argc)
{
    if (!selector->all_databases) {
        struct acl_denial denial = check_databases(selector, command, database, argv, argc);
        if (denial.reason != DENIED_NOTHING)
            return denial;
    }
    if ((selector->commands[command->right_id / 64] >> command->right_id % 64 & 1) == 0 &&
        (command->flags & CMD_NO_AUTH) == 0 &&
        (argc < 2 || !allows_first_argument(selector, command->id, argv[1])))
        return (struct acl_denial){DENIED_COMMAND, 0};
    bool is_pubsub = command->group == &GROUP_PUBSUB;
    size_t position = 0;
    if (is_pubsub && !selector->all_channels)
        position = first_denied_channel(selector, slice_of(command->full_name), argv, argc);
    else if (!is_pubsub && !selector->all_keys)
        position = first_denied_key(selector, command->row, argv, argc);
    if (position == 0)
        return (struct acl_denial){DENIED_NOTHING, 0};
    return (struct acl_denial){is_pubsub ? DENIED_CHANNEL : DENIED_KEY, position};
}

/* Of several denials, the one from the selector that came closest is the most useful. */
struct acl_denial acl_check(const struct acl_user *user, const struct served_command *command,
                            unsigned database, const struct slice *argv, size_t argc)
{
    struct acl_denial closest = {DENIED_NOTHING, 0};
    for (size_t i = 0; i < acl_user_selector_count(user); i++) {
        struct acl_denial denial =
            check_selector(&acl_user_selectors(user)[i], command, database, argv, argc);
        if (denial.reason == DENIED_NOTHING)
            return denial;
        if (closest.reason <= DENIED_DATABASE
                ? denial.reason > closest.reason
                : denial.reason != DENIED_DATABASE && denial.position > closest.position)
            closest = denial;
    }
    return closest;
}

static bool reads_every_key(const struct acl_selector *selector)
{
    const struct acl_pattern *patterns = BUFFER_ITEMS(&selector->keys, struct acl_pattern);
    for (size_t i = 0; i < BUFFER_COUNT(&selector->keys, struct acl_pattern); i++)
        if ((patterns[i].access & KEY_READ) != 0 && strcmp(patterns[i].text, "*") == 0)
            return true;
    return selector->all_keys;
}

bool acl_may_read_every_key(const struct acl_user *user, const struct served_command *command,
                            unsigned database, const struct slice *argv, size_t argc)
{
    for (size_t i = 0; i < acl_user_selector_count(user); i++) {
        const struct acl_selector *selector = &acl_user_selectors(user)[i];
        if (reads_every_key(selector) &&
            check_selector(selector, command, database, argv, argc).reason == DENIED_NOTHING)
            return true;
    }
    return false;
}

bool acl_may_read_key(const struct acl_user *user, struct slice key)
{
    for (size_t i = 0; i < acl_user_selector_count(user); i++)
        if (allows_key(&acl_user_selectors(user)[i], key, KEY_READ))
            return true;
    return false;
}

bool acl_may_use_channel(const struct acl_user *user, struct slice name, bool is_pattern)
{
    for (size_t i = 0; i < acl_user_selector_count(user); i++)
        if (allows_channel(&acl_user_selectors(user)[i], name, is_pattern))
            return true;
    return false;
}
