#include "node/types/types.h"

#include "node/types/descriptor/descriptor.h"
#include "node/types/generic/commands.h"

#define X(constant, folder) extern const struct type_descriptor folder##_type;
VALUE_TYPES(X)
#undef X

const struct value_ops *const value_ops_table[TYPE_COUNT] = {
#define X(constant, folder) &folder##_type.ops,
    VALUE_TYPES(X)
#undef X
};

static const struct command_family *const GENERIC_FAMILIES[] = {
    &key_commands,  &database_commands, &deadline_commands,
    &dump_commands, &object_commands,   &sort_commands,
    NULL,
};

static void add_families(struct command_table *table, const struct command_family *const *families)
{
    for (; *families != NULL; families++)
        command_table_add(table, *families, NULL);
}

void types_add_commands(struct command_table *table)
{
    for (unsigned type = 0; type < TYPE_COUNT; type++)
        add_families(table, type_descriptor_of(type)->families);
    add_families(table, GENERIC_FAMILIES);
}
