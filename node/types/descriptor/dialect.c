#include "node/types/descriptor/dialect.h"

#include "node/types/descriptor/descriptor.h"

bool rephrase_as_nothing(struct rephrasing *rephrasing, const struct slice *argv, size_t argc)
{
    (void)rephrasing, (void)argv, (void)argc;
    return true;
}

static inline const struct phrase *find_named(const struct phrase *phrases, struct slice name)
{
    for (const struct phrase *each = phrases; each != NULL && each->name.len > 0; each++) {
        if (name.len == each->name.len && (name.data[0] | ' ') == each->name.data[0] &&
            slice_is(name, each->name.data))
            return each;
    }
    return NULL;
}

rephrase_fn *dialect_find(const struct phrase *others, const struct slice *argv, size_t argc)
{
    const struct phrase *phrase = NULL;
    for (unsigned type = 0; type < TYPE_COUNT && phrase == NULL; type++)
        phrase = find_named(type_descriptor_of(type)->dialect, argv[0]);
    if (phrase == NULL)
        phrase = find_named(others, argv[0]);
    if (phrase == NULL || argc < phrase->argc_min ||
        (phrase->is_needed != NULL && !phrase->is_needed(argv, argc)))
        return NULL;
    return phrase->rephrase;
}
