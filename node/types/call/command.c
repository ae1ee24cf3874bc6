#include "node/types/call/command.h"

#include "proto/glob.h"
#include "proto/number.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>

const struct command_group GROUP_SERVER = {.name = "server"};
const struct command_group GROUP_CONNECTION = {.name = "connection", .category = "connection"};
const struct command_group GROUP_KEYSPACE = {.name = "generic", .category = "keyspace"};
const struct command_group GROUP_PUBSUB = {.name = "pubsub", .category = "pubsub"};
const struct command_group GROUP_TRANSACTION = {.name = "transactions", .category = "transaction"};
const struct command_group GROUP_SCRIPTING = {.name = "scripting", .category = "scripting"};

static inline size_t slot_of(struct slice name)
{
    size_t mix = 0;
    for (size_t i = 0; i < name.len; i++)
        mix = mix * 33 + (size_t)(name.data[i] | 0x20);
    return mix % COMMAND_SLOTS;
}

static inline bool spells(struct slice text, const char *lower_case)
{
    for (size_t i = 0; i < text.len; i++) {
        char byte = text.data[i];
        if (lower_case[i] == '\0' ||
            lower_case[i] != (byte >= 'A' && byte <= 'Z' ? byte + 32 : byte))
            return false;
    }
    return lower_case[text.len] == '\0';
}

static struct served_command *add_row(struct command_table *table, const struct command *row,
                                      struct served_command shared)
{
    assert(table->count < COMMANDS_MAX);
    struct buffer name = {0};
    if (shared.parent != NULL)
        buffer_printf(&name, "%s|", shared.parent->full_name);
    buffer_printf(&name, "%s", row->name);
    shared.row = row;
    shared.flags = row->flags | CMD_ANY;
    shared.id = table->count;
    shared.right_id = row->same_right_as != NULL
                          ? command_find(table, slice_of(row->same_right_as))->id
                          : shared.id;
    shared.full_name = name.data;
    shared.name_in_use = row->name;
    table->commands[table->count] = shared;
    return &table->commands[table->count++];
}

static void index_name(struct command_table *table, struct served_command *command)
{
    size_t slot = slot_of(slice_of(command->name_in_use));
    while (table->by_name[slot] != NULL)
        slot = (slot + 1) % COMMAND_SLOTS;
    table->by_name[slot] = command;
}

void command_table_add(struct command_table *table, const struct command_family *family,
                       void *context)
{
    for (const struct command *row = family->commands; row->name != NULL; row++) {
        assert(command_find(table, slice_of(row->name)) == NULL);
        struct served_command shared = {.context = context, .group = family->group};
        struct served_command *command = add_row(table, row, shared);
        shared.parent = command;
        for (const struct command *sub = row->subcommands; sub != NULL && sub->name != NULL;
             sub++) {
            add_row(table, sub, shared);
            command->subcommand_count++;
        }
        index_name(table, command);
    }
    memset(table->spellings, 0, sizeof table->spellings);
}

void command_table_free(struct command_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        free(table->commands[i].full_name);
}

void command_rename(struct command_table *table, struct served_command *command, const char *name)
{
    command->name_in_use = name;
    memset(table->spellings, 0, sizeof table->spellings);
    memset((void *)table->by_name, 0, sizeof table->by_name);
    for (struct served_command *each = table->commands; each < table->commands + table->count;
         each++)
        if (each->parent == NULL && !command_is_removed(each))
            index_name(table, each);
}

struct served_command *command_find_original(struct command_table *table, struct slice name)
{
    for (struct served_command *each = table->commands; each < table->commands + table->count;
         each++)
        if (each->parent == NULL && spells(name, each->row->name))
            return each;
    return NULL;
}

struct served_command *command_find(struct command_table *table, struct slice name)
{
    size_t slot = slot_of(name);
    while (table->by_name[slot] != NULL && !spells(name, table->by_name[slot]->name_in_use))
        slot = (slot + 1) % COMMAND_SLOTS;
    return table->by_name[slot];
}

struct served_command *command_find_sub(struct served_command *parent, struct slice name)
{
    for (size_t i = 1; i <= parent->subcommand_count; i++) {
        if (spells(name, parent[i].row->name))
            return &parent[i];
    }
    return NULL;
}

struct served_command *command_find_full(struct command_table *table, struct slice name)
{
    const char *bar = memchr(name.data, '|', name.len);
    size_t len = bar != NULL ? (size_t)(bar - name.data) : name.len;
    struct served_command *command = command_find(table, (struct slice){name.data, len});
    if (command == NULL || bar == NULL)
        return command;
    return command_find_sub(command, slice_after(name, len + 1));
}

/* All the bytes of a text that has 2 to 8, some of them twice. */
static inline uint64_t word_of(struct slice name)
{
    if (name.len < sizeof(uint32_t)) {
        uint16_t start;
        memcpy(&start, name.data, sizeof start);
        return (uint32_t)start << 8 | (uint8_t)name.data[name.len - 1];
    }
    uint32_t start, end;
    memcpy(&start, name.data, sizeof start);
    memcpy(&end, name.data + name.len - sizeof end, sizeof end);
    return (uint64_t)start << 32 | end;
}

static inline struct served_command *find_by_spelling(struct command_table *table,
                                                      struct slice name)
{
    if (name.len < 2 || name.len > 2 * sizeof(uint64_t))
        return command_find(table, name);
    uint64_t word, start = 0;
    if (name.len <= sizeof word) {
        word = word_of(name);
    } else {
        memcpy(&start, name.data, sizeof start);
        word = word_of(slice_after(name, name.len - sizeof word));
    }
    struct spelling *spelling =
        &table->spellings[(word + start) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SPELLING_BITS)];
    if (__builtin_expect(spelling->words[0] != word || spelling->words[1] != start ||
                             spelling->len != name.len,
                         0))
        *spelling = (struct spelling){{word, start}, name.len, command_find(table, name)};
    return spelling->command;
}

struct served_command *command_resolve(struct command_table *table, const struct slice *argv,
                                       size_t argc)
{
    struct served_command *command = find_by_spelling(table, argv[0]);
    if (command == NULL || command->subcommand_count == 0 || argc == 1)
        return command;
    return command_find_sub(command, argv[1]);
}

bool command_is_among(struct slice name, const char *globs)
{
    for (size_t len; *globs != '\0'; globs += len + (globs[len] == ' ')) {
        len = strcspn(globs, " ");
        if (glob_match_any_case((struct slice){globs, len}, name))
            return true;
    }
    return false;
}

void command_append_upper_case(struct buffer *text, struct slice name)
{
    for (size_t i = 0; i < name.len; i++)
        buffer_append_byte(text, (char)toupper((unsigned char)name.data[i]));
}

bool command_each_key(const struct command *row, const struct slice *argv, size_t argc,
                      key_argument_fn *visit, void *context)
{
    for (size_t i = 0; i < COUNT_OF(row->keys) && row->keys[i].first > 0; i++) {
        struct key_range range = row->keys[i];
        if (row->access_for != NULL)
            range.access = row->access_for(argv, argc);
        int64_t first = range.first;
        int64_t last = range.last < 0 ? (int64_t)argc + range.last : range.last;
        if (range.last == 0) {
            int64_t count;
            if ((size_t)first >= argc || !number_parse_integer(argv[first], &count) || count < 0 ||
                count > ((int64_t)argc - first - 2 + range.step) / range.step)
                return false;
            last = first++ + count * range.step;
        }
        for (int64_t position = first; position <= last && position < (int64_t)argc;
             position += range.step)
            visit(context, (size_t)position, range.access);
    }
    if (row->find_keys != NULL)
        row->find_keys(argv, argc, visit, context);
    return true;
}
