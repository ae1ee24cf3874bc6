#include "tools/lab/judge/catalog.h"

#include "proto/memory.h"

#include <xxhash.h>

enum {
    SLOT_COUNT = 2048
};

enum {
    ROW_NAME = 0,
    ROW_FLAGS = 2,
    ROW_FIRST_KEY = 3,
    ROW_LAST_KEY = 4,
    ROW_KEY_STEP = 5,
    ROW_TIPS = 7,
    ROW_SUBCOMMANDS = 9
};

struct catalog {
    size_t count;
    struct command slots[SLOT_COUNT];
};

static const struct {
    const char *names;
    enum command_form form;
    unsigned flags;
    enum answer_order order;
} additions[] = {
    {"set", FORM_SET, .flags = COMMAND_SETS_DEADLINES},
    {"mset", .form = FORM_MSET},
    {"setex psetex", FORM_SETEX, .flags = COMMAND_SETS_DEADLINES},
    {"del unlink getdel", .form = FORM_DELETE},
    {"flushall flushdb", .form = FORM_FLUSH},
    {"expire pexpire hexpire hpexpire", FORM_TTL_ARGUMENT, .flags = COMMAND_SETS_DEADLINES},
    {"getex hgetex hsetex msetex increx", FORM_TTL_OPTION, .flags = COMMAND_SETS_DEADLINES},
    {"move copy", FORM_TO_DATABASE, .flags = COMMAND_SETS_DEADLINES},
    {"expireat pexpireat hexpireat hpexpireat rename renamenx restore restore-asking",
     .flags = COMMAND_SETS_DEADLINES},
    {"hexpire hpexpire hexpireat hpexpireat hgetex hsetex restore restore-asking",
     .flags = COMMAND_TIMES_FIELDS},
    {"setex psetex getset append setbit bitfield incr incrby decr decrby incrbyfloat hset hmset "
     "hincrby hincrbyfloat lpush rpush zincrby",
     .flags = COMMAND_ALWAYS_CHANGES},
    {"linsert hexpire hpexpire hexpireat hpexpireat hpersist", .flags = COMMAND_CHANGES_ABOVE_ZERO},
    {"ltrim xautoclaim xdelex xackdel migrate increx", .flags = COMMAND_HIDES_CHANGE},
    {"zadd geoadd", .form = FORM_ZADD},
    {"sort georadius georadiusbymember bitfield", .form = FORM_WRITE_BY_OPTION},
    {"xreadgroup", .form = FORM_GROUP_READ},
    {"mget", .form = FORM_MGET},
    {"eval eval_ro", .form = FORM_SCRIPT},
    {"evalsha evalsha_ro", .form = FORM_SCRIPT_BY_HASH},
    {"fcall fcall_ro", .form = FORM_FUNCTION},
    {"script|load", .form = FORM_SCRIPT_LOAD},
    {"function|load function|restore", .form = FORM_FUNCTION_LOAD},
    {"xread sort_ro geosearch georadius_ro georadiusbymember_ro", .form = FORM_READ_WITH_OPTIONS},
    {"geosearch georadius_ro georadiusbymember_ro", .order = ORDER_OF_MEMBERS_VARIES},
    {"hgetall", .order = ORDER_OF_PAIRS_VARIES},
    {"expiretime pexpiretime hexpiretime hpexpiretime memory|usage xinfo|stream xinfo|groups",
     .flags = COMMAND_VARIES},
    /* Unless all scores are equal, their result is not specified. */
    {"zrangebylex zrevrangebylex zlexcount", .flags = COMMAND_VARIES},
    {"zrange", .form = FORM_ZRANGE},
    {"multi", .form = FORM_MULTI},
    {"exec", .form = FORM_EXEC},
    {"discard", .form = FORM_DISCARD},
    {"select", .form = FORM_SELECT},
    {"reset", .form = FORM_RESET},
    {"wait", .form = FORM_WAIT},
    {"lapse.await", .form = FORM_AWAIT},
};

struct catalog *catalog_new(void)
{
    return memory_zeroed(1, sizeof(struct catalog));
}

void catalog_free(struct catalog *catalog)
{
    free(catalog);
}

/* The slot of the command that these words name, or a free one. `name` gets its name. */
static size_t slot_of(const struct catalog *catalog, const struct slice *words, size_t count,
                      char name[sizeof catalog->slots->name])
{
    size_t len = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j <= words[i].len && len < sizeof catalog->slots->name; j++) {
            int letter = j == words[i].len || words[i].data[j] == '|' ? ' ' : words[i].data[j];
            name[len++] = (char)(letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter);
        }
    name[len - 1] = '\0';
    size_t slot = XXH3_64bits(name, len) % SLOT_COUNT;
    while (catalog->slots[slot].name[0] != '\0' && strcmp(catalog->slots[slot].name, name) != 0)
        slot = (slot + 1) % SLOT_COUNT;
    return slot;
}

static bool has_word(const redisReply *list, const char *word)
{
    for (size_t i = 0; i < list->elements; i++)
        if (list->element[i]->str != NULL && strcmp(list->element[i]->str, word) == 0)
            return true;
    return false;
}

static bool is_among(const char *name, const char *names)
{
    for (size_t len; (len = strcspn(names, " ")) > 0; names += len + (names[len] == ' '))
        if (slice_is((struct slice){names, len}, name))
            return true;
    return false;
}

static void learn_row(struct command *command, const redisReply *row)
{
    const redisReply *flags = row->element[ROW_FLAGS], *tips = row->element[ROW_TIPS];
    command->flags = (has_word(flags, "readonly") ? COMMAND_READS : 0) |
                     (has_word(flags, "write") ? COMMAND_WRITES : 0) |
                     (has_word(flags, "movablekeys") ? COMMAND_HAS_LOOSE_KEYS : 0) |
                     (has_word(tips, "nondeterministic_output") ? COMMAND_VARIES : 0);
    if (has_word(tips, "nondeterministic_output_order"))
        command->order = ORDER_OF_MEMBERS_VARIES;
    if (row->element[ROW_SUBCOMMANDS]->elements > 0)
        command->form = FORM_CONTAINER;
    command->first_key = (int)row->element[ROW_FIRST_KEY]->integer;
    command->last_key = (int)row->element[ROW_LAST_KEY]->integer;
    command->key_step = (int)row->element[ROW_KEY_STEP]->integer;
    for (size_t i = 0; i < COUNT_OF(additions); i++) {
        if (!is_among(row->element[ROW_NAME]->str, additions[i].names))
            continue;
        command->flags |= additions[i].flags;
        if (additions[i].form != FORM_PLAIN)
            command->form = additions[i].form;
        if (additions[i].order != ORDER_FIXED)
            command->order = additions[i].order;
    }
}

void catalog_learn(struct catalog *catalog, const redisReply *rows)
{
    for (size_t i = 0; i < rows->elements && catalog->count < SLOT_COUNT / 2; i++) {
        const redisReply *row = rows->element[i];
        if (row->elements <= ROW_SUBCOMMANDS)
            continue;
        struct command command = {0};
        struct slice name = slice_of(row->element[ROW_NAME]->str);
        size_t slot = slot_of(catalog, &name, 1, command.name);
        learn_row(&command, row);
        catalog->slots[slot] = command;
        catalog->count++;
        catalog_learn(catalog, row->element[ROW_SUBCOMMANDS]);
    }
}

const struct command *catalog_find(const struct catalog *catalog, const struct slice *arguments,
                                   size_t count)
{
    char name[sizeof catalog->slots->name];
    const struct command *command = &catalog->slots[slot_of(catalog, arguments, 1, name)];
    return command->form == FORM_CONTAINER && count > 1
               ? &catalog->slots[slot_of(catalog, arguments, 2, name)]
               : command;
}
