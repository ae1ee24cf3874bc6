/* What the judge must know of commands. The server's COMMAND table says which read, which write
 * and where their keys are, and a few lists here say what it does not. */
#pragma once

#include "tools/lab/judge/answer.h"

enum command_flag {
    COMMAND_READS = 1 << 0,
    COMMAND_WRITES = 1 << 1,
    COMMAND_VARIES = 1 << 2,         /* two nodes with the same data may answer differently */
    COMMAND_HAS_LOOSE_KEYS = 1 << 3, /* any argument may be one */
    COMMAND_SETS_DEADLINES = 1 << 4,
    COMMAND_TIMES_FIELDS = 1 << 5,
    /* Without one of these, a write has changed something unless its reply is blank. */
    COMMAND_ALWAYS_CHANGES = 1 << 6,
    COMMAND_CHANGES_ABOVE_ZERO = 1 << 7, /* if a number in its reply is */
    COMMAND_HIDES_CHANGE = 1 << 8,       /* its reply does not tell */
};

enum command_form {
    FORM_PLAIN,
    FORM_SET,
    FORM_MSET,
    FORM_MGET,
    FORM_ZADD,
    FORM_ZRANGE,
    FORM_WRITE_BY_OPTION,
    FORM_GROUP_READ,
    FORM_SETEX,
    FORM_DELETE,
    FORM_FLUSH,
    FORM_TTL_ARGUMENT,
    FORM_TTL_OPTION,
    FORM_TO_DATABASE,
    FORM_SCRIPT,
    FORM_SCRIPT_BY_HASH,
    FORM_FUNCTION,
    FORM_SCRIPT_LOAD,
    FORM_FUNCTION_LOAD,
    FORM_READ_WITH_OPTIONS,
    FORM_MULTI,
    FORM_EXEC,
    FORM_DISCARD,
    FORM_SELECT,
    FORM_RESET,
    FORM_AWAIT,
    FORM_WAIT,
    FORM_CONTAINER,
};

struct command {
    char name[32]; /* in capitals, with a space before a subcommand */
    unsigned flags;
    enum command_form form;
    enum answer_order order;
    int first_key, last_key, key_step;
};

struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog);
/* Takes the reply to COMMAND. */
void catalog_learn(struct catalog *catalog, const redisReply *rows);
/* A command that the server lacks has no name and no flags. */
const struct command *catalog_find(const struct catalog *catalog, const struct slice *arguments,
                                   size_t count);
