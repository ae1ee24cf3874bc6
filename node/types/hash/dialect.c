/* How Redis and Valkey write hash commands, where lapse does not take them as they are. */
#include "node/types/hash/commands.h"
#include "node/types/hash/hash.h"
#include "proto/number.h"

/* Valkey takes any date for a field. */
static struct slice capped_date(struct slice date, char room[NUMBER_TEXT_MAX])
{
    uint64_t date_ms;
    if (!number_parse_unsigned(date, &date_ms) || date_ms <= FIELD_DEADLINE_MAX_MS)
        return date;
    return number_format_integer(room, FIELD_DEADLINE_MAX_MS);
}

static size_t find_fields_keyword(const struct slice *argv, size_t at, size_t argc)
{
    while (at < argc && !slice_is(argv[at], "fields"))
        at++;
    return at;
}

/* HPEXPIREAT key date XX LT: LT alone would also hold for the fields without a deadline. */
static bool shorten_timed_fields(struct rephrasing *rephrasing, struct slice key, struct slice date,
                                 const struct slice *names, size_t count)
{
    for (const struct slice *name = names; name < names + count; name++) {
        struct key_ref ref = key_find(rephrasing->store, rephrasing->database, key);
        struct member field;
        if (ref.entry == NULL || ref.entry->type != TYPE_HASH ||
            !members_find(ref.entry, *name, &field) || field.deadline_ms == NO_DEADLINE)
            continue;
        struct slice words[] = {SLICE("HPEXPIREAT"), key,        date, SLICE("LT"),
                                SLICE("FIELDS"),     SLICE("1"), *name};
        if (!rephrasing_run(rephrasing, words, sizeof words / sizeof *words))
            return false;
    }
    return true;
}

/* Valkey takes several conditions, and Redis 8 takes one after the fields. */
static bool expire_on_one_condition(struct rephrasing *rephrasing, const struct slice *argv,
                                    size_t argc)
{
    size_t fields_at = find_fields_keyword(argv, 3, argc);
    uint64_t count;
    if (fields_at + 2 > argc || !number_parse_unsigned(argv[fields_at + 1], &count) ||
        count > argc - fields_at - 2)
        return rephrasing_run(rephrasing, argv, argc);
    size_t fields_end = fields_at + 2 + count;
    const struct slice *condition = NULL;
    bool has_xx = false;
    for (size_t i = 3; i < argc; i++) {
        if (i >= fields_at && i < fields_end)
            continue;
        bool is_xx = slice_is(argv[i], "xx");
        has_xx |= is_xx;
        if (condition == NULL || !is_xx)
            condition = &argv[i];
    }
    char room[NUMBER_TEXT_MAX];
    struct slice date = capped_date(argv[2], room);
    if (has_xx && slice_is(*condition, "lt"))
        return shorten_timed_fields(rephrasing, argv[1], date, argv + fields_at + 2, count);
    rephrasing_add(rephrasing, argv, 2);
    rephrasing_add(rephrasing, &date, 1);
    if (condition != NULL)
        rephrasing_add(rephrasing, condition, 1);
    rephrasing_add(rephrasing, argv + fields_at, fields_end - fields_at);
    return rephrasing_finish(rephrasing);
}

/* Valkey lets HSETEX repeat its option, and the last one counts. That is PXAT or KEEPTTL. */
static bool set_with_last_option(struct rephrasing *rephrasing, const struct slice *argv,
                                 size_t argc)
{
    size_t fields_at = find_fields_keyword(argv, 2, argc);
    char room[NUMBER_TEXT_MAX];
    rephrasing_add(rephrasing, argv, 2);
    if (fields_at >= 4 && slice_is(argv[fields_at - 2], "pxat")) {
        struct slice option[] = {argv[fields_at - 2], capped_date(argv[fields_at - 1], room)};
        rephrasing_add(rephrasing, option, 2);
    } else if (fields_at >= 3 && slice_is(argv[fields_at - 1], "keepttl")) {
        rephrasing_add(rephrasing, argv + fields_at - 1, 1);
    } else {
        rephrasing_add(rephrasing, argv + 2, fields_at - 2);
    }
    rephrasing_add(rephrasing, argv + fields_at, argc - fields_at);
    return rephrasing_finish(rephrasing);
}

/* Valkey does not look at the word in the place of FIELDS. */
static bool put_fields_keyword(struct rephrasing *rephrasing, const struct slice *argv, size_t argc)
{
    rephrasing_add(rephrasing, argv, 2);
    rephrasing_add(rephrasing, &SLICE("FIELDS"), 1);
    rephrasing_add(rephrasing, argv + 3, argc - 3);
    return rephrasing_finish(rephrasing);
}

const struct phrase hash_dialect[] = {
    PHRASE("hpexpireat", 6, .rephrase = expire_on_one_condition),
    PHRASE("hsetex", 7, .rephrase = set_with_last_option),
    PHRASE("hgetdel", 5, .rephrase = put_fields_keyword),
    PHRASE("hpersist", 5, .rephrase = put_fields_keyword),
    {.rephrase = NULL},
};
