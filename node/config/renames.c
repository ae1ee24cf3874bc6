#include "node/config/renames.h"

#include "proto/memory.h"

#include <ctype.h>

static char *copy_in_lower_case(struct slice name)
{
    char *copy = memory_copy_text(name);
    for (size_t i = 0; i < name.len; i++)
        copy[i] = (char)tolower((unsigned char)copy[i]);
    return copy;
}

void config_add_rename(struct config *config, struct slice from, struct slice to,
                       const char *origin)
{
    *BUFFER_PUSH(&config->renames, struct config_rename) = (struct config_rename){
        copy_in_lower_case(from), copy_in_lower_case(to), memory_copy_text(slice_of(origin))};
}

void config_drop_renames(struct config *config)
{
    struct config_rename *renames = BUFFER_ITEMS(&config->renames, struct config_rename);
    for (size_t i = 0; i < BUFFER_COUNT(&config->renames, struct config_rename); i++) {
        free(renames[i].from);
        free(renames[i].to);
        free(renames[i].origin);
    }
    buffer_free(&config->renames);
}

const char *config_name_in_use(const struct config *config, const char *command)
{
    const struct config_rename *renames = BUFFER_ITEMS(&config->renames, struct config_rename);
    for (size_t i = 0; i < BUFFER_COUNT(&config->renames, struct config_rename); i++)
        if (strcasecmp(renames[i].from, command) == 0)
            command = renames[i].to;
    return command;
}

struct slice config_original_name(const struct config *config, struct slice name)
{
    const struct config_rename *renames = BUFFER_ITEMS(&config->renames, struct config_rename);
    for (size_t i = BUFFER_COUNT(&config->renames, struct config_rename); i-- > 0 && name.len > 0;)
        if (slice_is(name, renames[i].to))
            name = slice_of(renames[i].from);
    return name;
}
