/* One row for each command. It drives arity checks, prefetch, refusals, access rules and COMMAND.
 */
#pragma once

#include "proto/buffer.h"
#include "proto/value_types.h"

struct call;

enum command_flag {
    CMD_READ = 1 << 0,           /* reads data and changes none */
    CMD_WRITE = 1 << 1,          /* may change data */
    CMD_GROWS = 1 << 2,          /* refused when memory is full */
    CMD_FAST = 1 << 3,           /* takes constant or logarithmic time */
    CMD_ADMIN = 1 << 4,          /* also dangerous, and kept from MONITOR */
    CMD_DANGEROUS = 1 << 5,      /* the access category */
    CMD_BLOCKING = 1 << 6,       /* may wait */
    CMD_NO_SCRIPT = 1 << 7,      /* refused inside a script */
    CMD_NO_MULTI = 1 << 8,       /* refused inside MULTI */
    CMD_NOT_QUEUED = 1 << 9,     /* runs at once inside MULTI */
    CMD_NO_AUTH = 1 << 10,       /* runs before authentication */
    CMD_LOADING = 1 << 11,       /* runs while the data is loading */
    CMD_STALE = 1 << 12,         /* runs on a replica that is too far behind */
    CMD_SUBSCRIBED = 1 << 13,    /* runs on a RESP2 connection that has subscribed */
    CMD_BUSY = 1 << 14,          /* runs while a script is busy */
    CMD_MAY_REPLICATE = 1 << 15, /* no write by itself, yet may add to the stream */
    CMD_SKIP_MONITOR = 1 << 16,
    CMD_SKIP_SLOWLOG = 1 << 17,
    CMD_BRIEF = 1 << 18,        /* as quick as CMD_FAST, though Redis does not class it so */
    CMD_FETCHES = 1 << 19,      /* a write whose lookups count as hits and misses, as a read's do */
    CMD_ANY = 1 << 20,          /* set for every command, in no row */
    CMD_HEALTH_CHECK = 1 << 21, /* refused whenever a read would be */
    CMD_DEMOTES = 1 << 22,      /* makes this node a replica */
    CMD_MAY_READ = 1 << 23,     /* no read by itself, yet its outcome may depend on the data */
};

/* Commands that belong together. Each type defines its own. */
struct command_group {
    const char *name;     /* in COMMAND DOCS */
    const char *category; /* in access rules, if it has one */
    /* Optional: what a command's only key must hold, if it exists. */
    enum value_type type;
    /* Optional: a little less than what headers and tables add for each argument that is stored. */
    unsigned argument_overhead_bytes;
};

extern const struct command_group GROUP_SERVER, GROUP_CONNECTION, GROUP_KEYSPACE, GROUP_PUBSUB,
    GROUP_TRANSACTION, GROUP_SCRIPTING;

/* What a command does with a key. Access rules see only KEY_READ and KEY_WRITE; COMMAND tells all.
 */
enum key_access {
    KEY_PEEK = 0, /* neither shows the value nor changes it: TYPE, STRLEN */
    KEY_READ = 1 << 0,
    KEY_WRITE = 1 << 1, /* by itself, may change what the value holds already */
    KEY_READ_WRITE = KEY_READ | KEY_WRITE,

    KEY_INSERTS = 1 << 2,
    KEY_DELETES = 1 << 3,
    KEY_UPDATES = 1 << 4, /* needed only beside one of those two */
    KEY_WHOLE = 1 << 5,   /* the write concerns the whole value, whatever it was */
    KEY_RECODES = 1 << 6, /* may change how the value is stored, as PFCOUNT does */

    KEY_INSERT = KEY_WRITE | KEY_INSERTS,  /* LPUSH */
    KEY_DELETE = KEY_WRITE | KEY_DELETES,  /* SREM */
    KEY_TAKE = KEY_READ | KEY_DELETE,      /* LPOP */
    KEY_OVERWRITE = KEY_WRITE | KEY_WHOLE, /* MSET */
    KEY_CREATE = KEY_INSERT | KEY_WHOLE,   /* SETNX */
    KEY_REMOVE = KEY_DELETE | KEY_WHOLE,   /* DEL */
};

/* Arguments first to last, by step; a negative last counts from the end. With last 0, argument
 * first is instead the number of keys that follow it. All zeroes is no keys. */
struct key_range {
    int first;
    int last;
    int step;
    enum key_access access;
};

// clang-format off
#define ONE_KEY(access) {{1, 1, 1, access}}
#define ALL_KEYS(access) {{1, -1, 1, access}}
#define TWO_KEYS(first_access, second_access) {{1, 1, 1, first_access}, {2, 2, 1, second_access}}
#define COUNTED_KEYS(position, access) {position, 0, 1, access}
// clang-format on

typedef void key_argument_fn(void *context, size_t position, enum key_access access);

struct command {
    const char *name; /* lower case */
    void (*run)(struct call *call);
    int arity; /* with the name; negative is a minimum */
    unsigned flags;
    struct key_range keys[2];
    const char *syntax;  /* the arguments, for COMMAND DOCS: "key [NX|XX] [EX seconds]" */
    const char *summary; /* one short sentence */

    /* Optional: the argument to prefetch in a collection, if not the one after the key. */
    unsigned member_at;
    /* Optional: the byte to prefetch in a long string. */
    size_t (*offset_for)(const struct slice *argv, size_t argc);
    /* Optional: reports further keys, which a range cannot describe. */
    void (*find_keys)(const struct slice *argv, size_t argc, key_argument_fn *visit, void *context);
    /* Optional: the flags for these arguments, where they vary, as a script's do. */
    unsigned (*flags_for)(void *context, const struct slice *argv, size_t argc, unsigned flags);
    /* Optional: the access to the keys of the ranges for these arguments, where it varies. */
    enum key_access (*access_for)(const struct slice *argv, size_t argc);
    /* Optional: false if the call would store nothing now. Asked before a large request is
     * refused for want of room. It changes no live key, and what it replies is dropped. */
    bool (*would_store)(struct call *call);
    /* Optional: an earlier command, whose access rules decide for this one too. */
    const char *same_right_as;
    /* Optional: rows that argument 1 chooses from. run then serves the bare name, if anything. */
    const struct command *subcommands;
};

/* Every list of rows ends with one that has no name. */
struct command_family {
    const struct command_group *group;
    const struct command *commands;
};

struct command_stats {
    uint64_t calls;
    uint64_t nanoseconds;
    uint64_t rejected; /* before running */
    uint64_t failed;   /* ran, and replied with an error */
};

/* A row as one node serves it. */
struct served_command {
    const struct command *row;
    void *context;
    struct command_stats stats;
    unsigned flags;
    const struct command_group *group;
    size_t id;       /* its index in the table */
    size_t right_id; /* of the command that access rules know it as */
    const struct served_command *parent;
    size_t subcommand_count; /* they follow it in the table */
    char *full_name;         /* "config|get" */
    /* What clients send for a top-level command: its name, unless renamed. "" once it is removed.
     */
    const char *name_in_use;
};

static inline bool command_is(const struct served_command *command, const char *name)
{
    return strcmp(command->full_name, name) == 0;
}

enum {
    COMMANDS_MAX = 512,
    COMMAND_SLOTS = 2048,
    SPELLING_BITS = 7,
};

/* All zeroes is an empty table. */
struct command_table {
    struct served_command commands[COMMANDS_MAX];
    size_t count;
    struct served_command *by_name[COMMAND_SLOTS];
    /* Short names, byte for byte as they were lately sent. */
    struct spelling {
        uint64_t words[2];
        size_t len;
        struct served_command *command;
    } spellings[1 << SPELLING_BITS];
};

/* Handlers of the family find the context in call->context. */
void command_table_add(struct command_table *table, const struct command_family *family,
                       void *context);
void command_table_free(struct command_table *table);

/* The name must be free, in lower case, and outlast the table. An empty one removes the command. */
void command_rename(struct command_table *table, struct served_command *command, const char *name);

static inline bool command_is_removed(const struct served_command *command)
{
    return (command->parent != NULL ? command->parent : command)->name_in_use[0] == '\0';
}

/* By the name in its row, whether or not it is renamed or removed, or NULL. */
struct served_command *command_find_original(struct command_table *table, struct slice name);
/* By a top-level name in use, in any letter case, or NULL. */
struct served_command *command_find(struct command_table *table, struct slice name);
struct served_command *command_find_sub(struct served_command *parent, struct slice name);
/* By a name such as "get" or "config|get", or NULL. */
struct served_command *command_find_full(struct command_table *table, struct slice name);
/* The command or subcommand that the arguments name, or NULL. */
struct served_command *command_resolve(struct command_table *table, const struct slice *argv,
                                       size_t argc);

/* Whether the name matches any of the globs, which have spaces between them. */
bool command_is_among(struct slice name, const char *globs);
/* A name as errors and HELP show it. */
void command_append_upper_case(struct buffer *text, struct slice name);

static inline bool command_takes(const struct command *row, size_t argc)
{
    return row->arity >= 0 ? argc == (size_t)row->arity : argc >= (size_t)-row->arity;
}

/* Visits the key arguments. False if a count of keys is not valid. */
bool command_each_key(const struct command *row, const struct slice *argv, size_t argc,
                      key_argument_fn *visit, void *context);
