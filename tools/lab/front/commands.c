#include "tools/lab/front/commands.h"

#include <ctype.h>
#include <stdio.h>

/* Each flag turns its trait over. */
static const unsigned traits_without_flags =
    TRAIT_NEEDS_DATA | TRAIT_NEEDS_PRIMARY | TRAIT_WAITS_FOR_SCRIPTS;
static const struct {
    const char *name;
    unsigned trait;
} flags[] = {{"write", TRAIT_WRITES},        {"readonly", TRAIT_READS},
             {"denyoom", TRAIT_GROWS},       {"loading", TRAIT_NEEDS_DATA},
             {"stale", TRAIT_NEEDS_PRIMARY}, {"allow_busy", TRAIT_WAITS_FOR_SCRIPTS}};

static const char *const scripts_that_may_write[] = {"eval", "evalsha", "fcall"};

/* Clients recognise these by their text. */
static const struct rejection well_known[] = {
    {"LOADING Redis is loading the dataset in memory", TRAIT_NEEDS_DATA},
    {"READONLY You can't write against a read only replica.", TRAIT_WRITES},
    {"OOM command not allowed when used memory > 'maxmemory'.", TRAIT_GROWS},
    {"BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.",
     TRAIT_WAITS_FOR_SCRIPTS},
    {"MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.",
     TRAIT_NEEDS_PRIMARY},
    {"NOREPLICAS Not enough good replicas to write.", TRAIT_WRITES},
    {"MISCONF Errors writing to the AOF file: No space left on device", TRAIT_WRITES},
    {"CLUSTERDOWN The cluster is down", TRAIT_WRITES | TRAIT_READS},
};

enum {
    ROW_NAME = 0,
    ROW_FLAGS = 2,
    ROW_SUBCOMMANDS = 9
};

static unsigned traits_of_row(const redisReply *row)
{
    unsigned traits = traits_without_flags;
    const redisReply *given = row->element[ROW_FLAGS];
    for (size_t i = 0; i < given->elements; i++)
        for (size_t j = 0; j < COUNT_OF(flags); j++)
            if (strcmp(given->element[i]->str, flags[j].name) == 0)
                traits ^= flags[j].trait;
    for (size_t i = 0; i < COUNT_OF(scripts_that_may_write); i++)
        if (strcmp(row->element[ROW_NAME]->str, scripts_that_may_write[i]) == 0)
            traits |= TRAIT_WRITES | TRAIT_GROWS;
    return traits;
}

void commands_learn(json_t *table, const redisReply *rows)
{
    for (size_t i = 0; i < rows->elements; i++) {
        const redisReply *row = rows->element[i];
        if (row->elements <= ROW_FLAGS)
            continue;
        json_object_set_new(table, row->element[ROW_NAME]->str, json_integer(traits_of_row(row)));
        if (row->elements > ROW_SUBCOMMANDS)
            commands_learn(table, row->element[ROW_SUBCOMMANDS]);
    }
}

static const json_t *find_row(const json_t *table, const struct slice *words, size_t count)
{
    char name[64];
    size_t len = 0;
    for (size_t i = 0; i < count; i++) {
        if (len + words[i].len >= sizeof name)
            return NULL;
        for (size_t j = 0; j < words[i].len; j++)
            name[len++] = (char)tolower((unsigned char)words[i].data[j]);
        name[len++] = '|';
    }
    return json_object_getn(table, name, len - 1);
}

unsigned commands_traits(const json_t *table, const struct slice *arguments, size_t count)
{
    if (table == NULL)
        return 0;
    const json_t *row = count > 1 ? find_row(table, arguments, 2) : NULL;
    return (unsigned)json_integer_value(row != NULL ? row : find_row(table, arguments, 1));
}

struct rejection rejection_of(const char *error)
{
    struct rejection rejection = {.traits = TRAIT_WRITES | TRAIT_READS};
    size_t code_len = strcspn(error, " ");
    for (size_t i = 0; i < COUNT_OF(well_known); i++)
        if (strncasecmp(error, well_known[i].text, code_len) == 0 &&
            well_known[i].text[code_len] == ' ') {
            if (error[code_len] == '\0')
                return well_known[i];
            rejection.traits = well_known[i].traits;
        }
    snprintf(rejection.text, sizeof rejection.text, "%s", error);
    return rejection;
}
