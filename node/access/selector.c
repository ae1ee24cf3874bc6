#include "node/access/selector.h"

#include "node/types/call/absent.h"
#include "node/types/call/help.h"
#include "node/types/descriptor/descriptor.h"
#include "proto/memory.h"
#include "proto/number.h"

#include <assert.h>
#include <ctype.h>
#include <limits.h>

#define SYNTAX_ERROR "Syntax error"
#define UNKNOWN_NAME "Unknown command or category name in ACL"

/* In Redis's order. */
static const struct acl_category REDIS_CATEGORIES[] = {
    {.name = "keyspace"},
    {"read", .flags = CMD_READ, .also = {"lapse.await"}},
    {"write", .flags = CMD_WRITE},
    {"set", .also = {"sort", "sort_ro"}},
    {"sortedset", .also = {"sort", "sort_ro"}},
    {.name = "list"},
    {.name = "hash"},
    {.name = "string"},
    {.name = "bitmap"},
    {.name = "hyperloglog"},
    {.name = "geo"},
    {.name = "stream"},
    {.name = "pubsub"},
    {"admin", .flags = CMD_ADMIN, .also = {"role", "lastsave"}},
    {"fast", .flags = CMD_FAST},
    {.name = "slow"}, /* all that are not fast */
    {"blocking", .flags = CMD_BLOCKING},
    {"dangerous", .flags = CMD_ADMIN | CMD_DANGEROUS},
    {"connection", .also = {"waitaof"}},
    {.name = "transaction"},
    {.name = "scripting"},
};

static bool is_named(const struct acl_category *category, const char *name)
{
    return name != NULL && strcmp(category->name, name) == 0;
}

static void add_category(struct acl_categories *all, const char *name)
{
    for (size_t i = 0; i < all->count; i++)
        if (is_named(&all->items[i], name))
            return;
    assert(all->count < COUNT_OF(all->items));
    all->items[all->count++] = (struct acl_category){.name = name};
}

void acl_categories_list(struct acl_categories *all)
{
    memcpy(all->items, REDIS_CATEGORIES, sizeof REDIS_CATEGORIES);
    all->count = COUNT_OF(REDIS_CATEGORIES);
    for (unsigned type = 0; type < TYPE_COUNT; type++) {
        const struct command_family *const *family = type_descriptor_of(type)->families;
        for (; *family != NULL; family++)
            if ((*family)->group->category != NULL)
                add_category(all, (*family)->group->category);
    }
}

bool acl_category_find(struct slice name, struct acl_category *category)
{
    struct acl_categories all;
    acl_categories_list(&all);
    for (size_t i = 0; i < all.count; i++) {
        *category = all.items[i];
        if (slice_is(name, category->name))
            return true;
    }
    return false;
}

bool acl_category_has(const struct acl_category *category, const struct served_command *command)
{
    if (strcmp(category->name, "slow") == 0)
        return (command->flags & CMD_FAST) == 0;
    /* A container's subcommands differ, so it takes no group of its own. */
    if (command->subcommand_count > 0 && command->row->run == NULL)
        return false;
    if (command->group == &GROUP_PUBSUB && command->row->run == help_run)
        return false;
    for (size_t i = 0; i < COUNT_OF(category->also) && category->also[i] != NULL; i++)
        if (strcmp(category->also[i], command->full_name) == 0)
            return true;
    /* A right to read must not bring with it the right to run scripts. */
    if (category->flags == CMD_READ && command->group == &GROUP_SCRIPTING)
        return false;
    return (command->flags & category->flags) != 0 || is_named(category, command->group->category);
}

struct acl_selector acl_selector_make(const struct acl_vocabulary *vocabulary)
{
    return (struct acl_selector){.all_channels = vocabulary->channels_by_default,
                                 .all_databases = true};
}

static void add_pattern(struct buffer *patterns, struct slice text, enum key_access access)
{
    char *copy = memory_copy_text(text);
    bool is_prefix = strcspn(copy, "*?[\\") + 1 == text.len && copy[text.len - 1] == '*';
    *BUFFER_PUSH(patterns, struct acl_pattern) =
        (struct acl_pattern){copy, text.len, is_prefix, access};
}

static int compare_patterns(const void *a, const void *b)
{
    const struct acl_pattern *first = *(struct acl_pattern *const *)a;
    const struct acl_pattern *second = *(struct acl_pattern *const *)b;
    int order = strcmp(first->text, second->text);
    return order != 0 ? order : (first > second) - (first < second);
}

/* The first of equal patterns stays in its place, with the access of all. */
static void merge_patterns(struct buffer *patterns)
{
    struct acl_pattern *all = BUFFER_ITEMS(patterns, struct acl_pattern);
    size_t count = BUFFER_COUNT(patterns, struct acl_pattern);
    struct acl_pattern **sorted = memory_zeroed(count, sizeof(struct acl_pattern *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = &all[i];
    qsort(sorted, count, sizeof(struct acl_pattern *), compare_patterns);
    for (size_t first = 0, i = 1; i < count; i++) {
        if (strcmp(sorted[first]->text, sorted[i]->text) != 0) {
            first = i;
            continue;
        }
        sorted[first]->access |= sorted[i]->access;
        free(sorted[i]->text);
        sorted[i]->text = NULL;
    }
    free(sorted);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (all[i].text != NULL)
            all[kept++] = all[i];
    patterns->len = kept * sizeof *all;
}

void acl_selector_finish(struct acl_selector *selector)
{
    merge_patterns(&selector->keys);
    merge_patterns(&selector->channels);
}

static struct buffer copy_patterns(const struct buffer *patterns)
{
    struct buffer copy = {0};
    for (size_t i = 0; i < BUFFER_COUNT(patterns, struct acl_pattern); i++) {
        struct acl_pattern pattern = BUFFER_ITEMS(patterns, struct acl_pattern)[i];
        pattern.text = memory_copy_text(slice_of(pattern.text));
        *BUFFER_PUSH(&copy, struct acl_pattern) = pattern;
    }
    return copy;
}

static void clear_patterns(struct buffer *patterns)
{
    for (size_t i = 0; i < BUFFER_COUNT(patterns, struct acl_pattern); i++)
        free(BUFFER_ITEMS(patterns, struct acl_pattern)[i].text);
    buffer_free(patterns);
}

static void allow_first_argument(struct acl_selector *selector, size_t id, struct slice text)
{
    *BUFFER_PUSH(&selector->first_arguments, struct acl_first_argument) =
        (struct acl_first_argument){id, memory_copy_text(text)};
}

struct acl_selector acl_selector_copy(const struct acl_selector *selector)
{
    struct acl_selector copy = *selector;
    copy.keys = copy_patterns(&selector->keys);
    copy.channels = copy_patterns(&selector->channels);
    copy.command_rules = copy.first_arguments = copy.databases = (struct buffer){0};
    buffer_append(&copy.databases, buffer_slice(&selector->databases));
    for (size_t i = 0; i < BUFFER_COUNT(&selector->command_rules, char *); i++)
        *BUFFER_PUSH(&copy.command_rules, char *) =
            memory_copy_text(slice_of(BUFFER_ITEMS(&selector->command_rules, char *)[i]));
    const struct acl_first_argument *first =
        BUFFER_ITEMS(&selector->first_arguments, struct acl_first_argument);
    for (size_t i = 0; i < BUFFER_COUNT(&selector->first_arguments, struct acl_first_argument); i++)
        allow_first_argument(&copy, first[i].command_id, slice_of(first[i].text));
    return copy;
}

static void set_every_command(struct acl_selector *selector, bool allowed)
{
    memset(selector->commands, allowed ? UINT8_MAX : 0, sizeof selector->commands);
    selector->starts_from_all = allowed;
    for (size_t i = 0; i < BUFFER_COUNT(&selector->command_rules, char *); i++)
        free(BUFFER_ITEMS(&selector->command_rules, char *)[i]);
    for (size_t i = 0; i < BUFFER_COUNT(&selector->first_arguments, struct acl_first_argument); i++)
        free(BUFFER_ITEMS(&selector->first_arguments, struct acl_first_argument)[i].text);
    buffer_free(&selector->command_rules);
    buffer_free(&selector->first_arguments);
}

void acl_selector_free(struct acl_selector *selector)
{
    set_every_command(selector, false);
    clear_patterns(&selector->keys);
    clear_patterns(&selector->channels);
    buffer_free(&selector->databases);
}

/* Its subcommands too. */
static void set_command(struct acl_selector *selector, const struct served_command *command,
                        bool allowed)
{
    for (size_t id = command->id; id <= command->id + command->subcommand_count; id++) {
        selector->commands[id / 64] &= ~(UINT64_C(1) << id % 64);
        selector->commands[id / 64] |= (uint64_t)allowed << id % 64;
    }
    struct buffer *list = &selector->first_arguments;
    struct acl_first_argument *first = BUFFER_ITEMS(list, struct acl_first_argument);
    size_t kept = 0;
    for (size_t i = 0; i < BUFFER_COUNT(list, struct acl_first_argument); i++) {
        if (first[i].command_id == command->id)
            free(first[i].text);
        else
            first[kept++] = first[i];
    }
    list->len = kept * sizeof *first;
}

/* Earlier rules about the same name or its subcommands no longer matter. */
static void record_rule(struct acl_selector *selector, struct slice rule)
{
    char *text = memory_copy_text(rule);
    for (char *letter = text; *letter != '\0'; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    char **rules = BUFFER_ITEMS(&selector->command_rules, char *);
    size_t kept = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&selector->command_rules, char *); i++) {
        if (strncmp(rules[i] + 1, text + 1, rule.len - 1) == 0 &&
            (rules[i][rule.len] == '\0' || rules[i][rule.len] == '|'))
            free(rules[i]);
        else
            rules[kept++] = rules[i];
    }
    selector->command_rules.len = kept * sizeof(char *);
    *BUFFER_PUSH(&selector->command_rules, char *) = text;
}

static const char *apply_category(struct acl_selector *selector, const struct command_table *table,
                                  struct slice name, bool allowed)
{
    struct acl_category category;
    if (!acl_category_find(name, &category))
        return category_is_absent(name) ? NULL : UNKNOWN_NAME;
    /* Unlike a rule that names a container, a category says nothing about its subcommands. */
    for (size_t id = 0; id < table->count; id++)
        if (acl_category_has(&category, &table->commands[id]))
            set_command(selector, &(struct served_command){.id = id}, allowed);
    return NULL;
}

static const char *apply_command(struct acl_selector *selector, struct command_table *table,
                                 struct slice name, bool allowed)
{
    const char *bar = memchr(name.data, '|', name.len);
    size_t base_len = bar != NULL ? (size_t)(bar - name.data) : name.len;
    struct slice base = {name.data, base_len};
    struct served_command *command = command_find_original(table, base);
    if (command == NULL && command_is_absent(base))
        return NULL;
    if (command != NULL && bar != NULL) {
        struct slice rest = slice_after(name, base_len + 1);
        if (allowed && rest.len == 0)
            return SYNTAX_ERROR;
        if (allowed && memchr(rest.data, '|', rest.len) != NULL)
            return "Allowing first-arg of a subcommand is not supported";
        if (allowed && command->subcommand_count == 0) {
            allow_first_argument(selector, command->id, rest);
            return NULL;
        }
        /* Rules written for Redis name the subcommands of CLUSTER, which may be absent here. */
        if (command_is(command, "cluster") && command_find_sub(command, rest) == NULL)
            return NULL;
        command = command_find_sub(command, rest);
    }
    if (command == NULL)
        return UNKNOWN_NAME;
    set_command(selector, &table->commands[command->right_id], allowed);
    return NULL;
}

static const char *apply_key_pattern(struct acl_selector *selector, struct slice rule)
{
    if (selector->all_keys)
        return "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does "
               "not have any effect. Try 'resetkeys' to start with an empty list of patterns";
    enum key_access access = rule.data[0] == '~' ? KEY_READ_WRITE : KEY_PEEK;
    size_t tilde = rule.data[0] == '~' ? 0 : 1;
    for (; tilde < rule.len && rule.data[tilde] != '~'; tilde++) {
        int letter = toupper((unsigned char)rule.data[tilde]);
        if (letter != 'R' && letter != 'W')
            return SYNTAX_ERROR;
        access |= letter == 'R' ? KEY_READ : KEY_WRITE;
    }
    if (tilde == rule.len || access == KEY_PEEK)
        return SYNTAX_ERROR;
    struct slice pattern = slice_after(rule, tilde + 1);
    if (access == KEY_READ_WRITE && slice_is(pattern, "*")) {
        selector->all_keys = true;
        clear_patterns(&selector->keys);
    } else {
        add_pattern(&selector->keys, pattern, access);
    }
    return NULL;
}

static const char *apply_channel_pattern(struct acl_selector *selector, struct slice pattern)
{
    if (selector->all_channels)
        return "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and "
               "does not have any effect. Try 'resetchannels' to start with an empty list of "
               "channels";
    add_pattern(&selector->channels, pattern, KEY_PEEK);
    return NULL;
}

static int compare_databases(const void *a, const void *b)
{
    unsigned first = *(const unsigned *)a;
    unsigned second = *(const unsigned *)b;
    return (first > second) - (first < second);
}

/* The list, such as "1,3", replaces any earlier one. */
static const char *apply_databases(struct acl_selector *selector, struct slice list)
{
    selector->all_databases = false;
    selector->databases.len = 0;
    for (size_t start = 0, end = 0; start <= list.len; start = ++end) {
        while (end < list.len && list.data[end] != ',')
            end++;
        int64_t database;
        if (!number_parse_integer((struct slice){list.data + start, end - start}, &database))
            return SYNTAX_ERROR;
        if (database < 0 || database > INT_MAX)
            return "The provided database ID is out of range";
        *BUFFER_PUSH(&selector->databases, unsigned) = (unsigned)database;
    }
    qsort(selector->databases.data, BUFFER_COUNT(&selector->databases, unsigned), sizeof(unsigned),
          compare_databases);
    return NULL;
}

bool acl_selector_has_database(const struct acl_selector *selector, unsigned database)
{
    size_t count = BUFFER_COUNT(&selector->databases, unsigned);
    return selector->all_databases ||
           (count > 0 && bsearch(&database, selector->databases.data, count, sizeof database,
                                 compare_databases) != NULL);
}

static bool apply_keyword(struct acl_selector *selector, struct slice rule)
{
    if (slice_is(rule, "allkeys") || slice_is(rule, "~*") || slice_is(rule, "resetkeys")) {
        selector->all_keys = !slice_is(rule, "resetkeys");
        clear_patterns(&selector->keys);
    } else if (slice_is(rule, "allchannels") || slice_is(rule, "&*") ||
               slice_is(rule, "resetchannels")) {
        selector->all_channels = !slice_is(rule, "resetchannels");
        clear_patterns(&selector->channels);
    } else if (slice_is(rule, "alldbs") || slice_is(rule, "resetdbs")) {
        selector->all_databases = slice_is(rule, "alldbs");
        selector->databases.len = 0;
    } else if (slice_is(rule, "allcommands") || slice_is(rule, "+@all")) {
        set_every_command(selector, true);
    } else if (slice_is(rule, "nocommands") || slice_is(rule, "-@all")) {
        set_every_command(selector, false);
    } else {
        return false;
    }
    return true;
}

const char *acl_selector_apply(struct acl_selector *selector,
                               const struct acl_vocabulary *vocabulary, struct slice rule)
{
    if (rule.len == 0 || apply_keyword(selector, rule))
        return NULL;
    /* Rules are stored as lines of words. */
    for (size_t i = 0; i < rule.len; i++)
        if (rule.data[i] == '\0' || isspace((unsigned char)rule.data[i]))
            return SYNTAX_ERROR;
    char sign = rule.data[0];
    struct slice name = slice_after(rule, 1);
    if (sign == '~' || sign == '%')
        return apply_key_pattern(selector, rule);
    if (sign == '&')
        return apply_channel_pattern(selector, name);
    if (rule.len >= strlen("db=") && strncasecmp(rule.data, "db=", strlen("db=")) == 0)
        return apply_databases(selector, slice_after(rule, strlen("db=")));
    if (sign != '+' && sign != '-')
        return SYNTAX_ERROR;
    const char *refusal =
        name.len > 0 && name.data[0] == '@'
            ? apply_category(selector, vocabulary->commands, slice_after(name, 1), sign == '+')
            : apply_command(selector, vocabulary->commands, name, sign == '+');
    if (refusal == NULL)
        record_rule(selector, rule);
    return refusal;
}

bool acl_selector_is_unrestricted(const struct acl_selector *selector)
{
    return selector->all_keys && selector->all_channels && selector->all_databases &&
           selector->starts_from_all && selector->command_rules.len == 0;
}

static void describe_patterns(const struct buffer *patterns, struct buffer *text)
{
    static const char *const signs[] = {
        [KEY_PEEK] = "&", [KEY_READ] = "%R~", [KEY_WRITE] = "%W~", [KEY_READ_WRITE] = "~"};
    const struct acl_pattern *each = BUFFER_ITEMS(patterns, struct acl_pattern);
    for (size_t i = 0; i < BUFFER_COUNT(patterns, struct acl_pattern); i++)
        buffer_printf(text, "%s%s%s", i > 0 ? " " : "", signs[each[i].access], each[i].text);
}

void acl_describe_keys(const struct acl_selector *selector, struct buffer *text)
{
    if (selector->all_keys)
        buffer_append(text, SLICE("~*"));
    describe_patterns(&selector->keys, text);
}

void acl_describe_channels(const struct acl_selector *selector, struct buffer *text)
{
    if (selector->all_channels)
        buffer_append(text, SLICE("&*"));
    describe_patterns(&selector->channels, text);
}

void acl_describe_databases(const struct acl_selector *selector, struct buffer *text)
{
    const unsigned *each = BUFFER_ITEMS(&selector->databases, unsigned);
    for (size_t i = 0; i < BUFFER_COUNT(&selector->databases, unsigned); i++)
        if (i == 0 || each[i] != each[i - 1])
            buffer_printf(text, "%s%u", i > 0 ? "," : "db=", each[i]);
}

void acl_describe_commands(const struct acl_selector *selector, struct buffer *text)
{
    buffer_append(text, selector->starts_from_all ? SLICE("+@all") : SLICE("-@all"));
    for (size_t i = 0; i < BUFFER_COUNT(&selector->command_rules, char *); i++)
        buffer_printf(text, " %s", BUFFER_ITEMS(&selector->command_rules, char *)[i]);
}
