/* How Redis writes string commands, where lapse does not take them as they are. */
#include "node/types/string/commands.h"
#include "proto/number.h"

static bool is_comparison(struct slice word)
{
    return word.len > 3 && (word.data[0] | ' ') == 'i' &&
           (slice_is(word, "ifeq") || slice_is(word, "ifne") || slice_is(word, "ifdeq") ||
            slice_is(word, "ifdne"));
}

static bool has_comparison(const struct slice *argv, size_t argc)
{
    for (size_t i = 3; i < argc; i++) {
        if (is_comparison(argv[i]))
            return true;
    }
    return false;
}

static bool set_without_comparison(struct rephrasing *rephrasing, const struct slice *argv,
                                   size_t argc)
{
    rephrasing_add(rephrasing, argv, 3);
    for (size_t i = 3; i < argc; i++) {
        if (is_comparison(argv[i]))
            i++;
        else
            rephrasing_add(rephrasing, argv + i, 1);
    }
    return rephrasing_finish(rephrasing);
}

/* MSETEX count key value ... options */
static bool set_each(struct rephrasing *rephrasing, const struct slice *argv, size_t argc)
{
    uint64_t count;
    if (!number_parse_unsigned(argv[1], &count) || count > (argc - 2) / 2)
        return rephrasing_run(rephrasing, argv, argc);
    for (size_t pair = 0; pair < count; pair++) {
        rephrasing_add(rephrasing, &SLICE("SET"), 1);
        rephrasing_add(rephrasing, argv + 2 + 2 * pair, 2);
        for (size_t i = 2 + 2 * count; i < argc; i++) {
            if (!slice_is(argv[i], "nx") && !slice_is(argv[i], "xx"))
                rephrasing_add(rephrasing, argv + i, 1);
        }
        if (!rephrasing_finish(rephrasing))
            return false;
    }
    return true;
}

const struct phrase string_dialect[] = {
    PHRASE("set", 4, set_without_comparison, .is_needed = has_comparison),
    PHRASE("msetex", 4, .rephrase = set_each),
    {.rephrase = NULL},
};
