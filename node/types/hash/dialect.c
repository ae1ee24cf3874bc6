/* How Redis writes hash commands, where lapse does not take them as they are. */
#include "node/types/hash/commands.h"
#include "proto/number.h"

/* Redis 8 also takes HPEXPIREAT's condition after the fields. */
static bool put_condition_first(struct rephrasing *rephrasing, const struct slice *argv,
                                size_t argc)
{
    uint64_t count;
    if (!slice_is(argv[3], "fields") || !number_parse_unsigned(argv[4], &count) ||
        count != argc - 6)
        return rephrasing_run(rephrasing, argv, argc);
    rephrasing_add(rephrasing, argv, 3);
    rephrasing_add(rephrasing, argv + argc - 1, 1);
    rephrasing_add(rephrasing, argv + 3, argc - 4);
    return rephrasing_finish(rephrasing);
}

const struct phrase hash_dialect[] = {
    PHRASE("hpexpireat", 7, .rephrase = put_condition_first),
    {.rephrase = NULL},
};
