#include "tools/lab/judge/meaning.h"

#include "proto/number.h"
#include "proto/reply.h"

#include <sys/param.h>

static int64_t ttl_of(struct slice number, bool is_in_ms)
{
    int64_t value;
    if (!number_parse_integer(number, &value) || value < 0)
        return 0;
    return is_in_ms ? value : MIN(value, NEVER / 1000) * 1000;
}

/* The shortest that any EX or PX among them gives, and 0 for a date. */
static int64_t ttl_in_options(const struct slice *options, size_t count)
{
    int64_t ttl_ms = NEVER;
    for (size_t i = 0; i + 1 < count; i++) {
        if (slice_is(options[i], "ex") || slice_is(options[i], "px"))
            ttl_ms = MIN(ttl_ms, ttl_of(options[i + 1], slice_is(options[i], "px")));
        else if (slice_is(options[i], "exat") || slice_is(options[i], "pxat"))
            ttl_ms = 0;
    }
    return ttl_ms;
}

static bool has_option(const struct slice *arguments, size_t count, const char *option)
{
    for (size_t i = 1; i < count; i++)
        if (slice_is(arguments[i], option))
            return true;
    return false;
}

/* After the key, which may have the same name. */
static bool has_later_option(const struct slice *arguments, size_t count, const char *option)
{
    return has_option(arguments + 1, count - 1, option);
}

static void find_keys(struct meaning *meaning, size_t count)
{
    const struct command *command = meaning->command;
    bool are_loose = (command->flags & COMMAND_HAS_LOOSE_KEYS) != 0;
    int64_t first = are_loose ? 1 : command->first_key;
    int64_t last = are_loose ? -1 : command->last_key;
    last = MIN(last < 0 ? (int64_t)count + last : last, (int64_t)count - 1);
    meaning->first_key = (size_t)first;
    meaning->key_step = are_loose ? 1 : (size_t)MAX(command->key_step, 1);
    meaning->key_count =
        first > 0 && last >= first ? (size_t)(last - first) / meaning->key_step + 1 : 0;
}

static void read_script(struct meaning *meaning, struct script_traits traits,
                        const struct slice *arguments, size_t count)
{
    int64_t key_count = 0;
    if (count < 3 || !number_parse_integer(arguments[2], &key_count) || key_count < 0 ||
        (size_t)key_count > count - 3)
        key_count = 0;
    meaning->first_key = 3;
    meaning->key_count = (size_t)key_count;
    unsigned flags = traits.is_plain ? traits.flags
                                     : COMMAND_WRITES | COMMAND_VARIES | COMMAND_SETS_DEADLINES |
                                           COMMAND_TIMES_FIELDS;
    bool writes = (flags & COMMAND_WRITES) != 0 && strstr(meaning->command->name, "_RO") == NULL;
    unsigned change = (traits.flags & COMMAND_ALWAYS_CHANGES) != 0 ? COMMAND_ALWAYS_CHANGES
                                                                   : COMMAND_HIDES_CHANGE;
    meaning->flags = writes ? (flags & (COMMAND_WRITES | COMMAND_TIMES_FIELDS)) | change
                            : COMMAND_READS | (flags & COMMAND_VARIES);
    meaning->writes_any_key = writes && !traits.is_plain;
    meaning->ttl_ms = (flags & COMMAND_SETS_DEADLINES) != 0 ? 0 : NEVER;
}

/* Some commands count as writes in any form. Only a primary runs them, so they are never behind. */
static void turn_into_read(struct meaning *meaning)
{
    meaning->flags = COMMAND_READS | COMMAND_VARIES;
}

static void read_form(struct meaning *meaning, const struct slice *arguments, size_t count)
{
    const char *name = meaning->command->name;
    switch (meaning->command->form) {
    case FORM_SET:
        meaning->ttl_ms = count > 3 ? ttl_in_options(arguments + 3, count - 3) : NEVER;
        if (count == 3 || (count == 5 && meaning->ttl_ms > 0 && meaning->ttl_ms != NEVER))
            meaning->effect = EFFECT_REPLACES;
        else if (count > 3 && has_option(arguments + 2, count - 2, "get"))
            meaning->flags |= count == 4 ? COMMAND_ALWAYS_CHANGES : COMMAND_HIDES_CHANGE;
        break;
    case FORM_ZADD:
        if (count > 2 && number_parse_double(arguments[2], &(double){0}))
            meaning->flags |= COMMAND_ALWAYS_CHANGES;
        else if (has_option(arguments, count, "nx") || has_option(arguments, count, "ch"))
            meaning->flags |= has_option(arguments, count, "incr") ? COMMAND_HIDES_CHANGE : 0;
        else
            meaning->flags |= COMMAND_HIDES_CHANGE;
        break;
    case FORM_ZRANGE:
        if (has_later_option(arguments, count, "bylex"))
            meaning->flags |= COMMAND_VARIES;
        break;
    case FORM_WRITE_BY_OPTION:
        if (!has_later_option(arguments, count, "store") &&
            !has_later_option(arguments, count, "storedist") &&
            !has_later_option(arguments, count, "set") &&
            !has_later_option(arguments, count, "incrby"))
            turn_into_read(meaning);
        break;
    case FORM_GROUP_READ:
        if (!slice_is(arguments[count - 1], ">"))
            meaning->flags |= COMMAND_HIDES_CHANGE;
        break;
    case FORM_MSET:
        meaning->effect = EFFECT_REPLACES;
        break;
    case FORM_SETEX:
    case FORM_TTL_ARGUMENT:
        if (meaning->command->form == FORM_SETEX)
            meaning->effect = EFFECT_REPLACES;
        if (count > 2)
            meaning->ttl_ms = ttl_of(arguments[2], name[name[0] == 'H'] == 'P');
        break;
    case FORM_TTL_OPTION:
        meaning->ttl_ms = ttl_in_options(arguments, count);
        if (strstr(name, "GETEX") == NULL || meaning->ttl_ms != NEVER)
            break;
        if (has_option(arguments, count, "persist"))
            meaning->flags |= COMMAND_HIDES_CHANGE;
        else
            turn_into_read(meaning);
        break;
    case FORM_DELETE:
        meaning->effect = EFFECT_DELETES;
        break;
    case FORM_TO_DATABASE:
        meaning->writes_any_key = name[0] == 'M' || has_option(arguments, count, "db");
        break;
    case FORM_READ_WITH_OPTIONS:
        if (has_option(arguments, count, "block") || has_option(arguments, count, "any") ||
            has_option(arguments, count, "by") || has_option(arguments, count, "get") ||
            (name[0] != 'X' && has_option(arguments, count, "count")))
            meaning->flags |= COMMAND_VARIES;
        break;
    default:
        break;
    }
}

struct meaning meaning_of(const struct catalog *catalog, struct scripts *scripts,
                          const struct slice *arguments, size_t count)
{
    const struct command *command = catalog_find(catalog, arguments, count);
    struct meaning meaning = {.command = command,
                              .flags = command->flags,
                              .ttl_ms = (command->flags & COMMAND_SETS_DEADLINES) != 0 ? 0 : NEVER};
    find_keys(&meaning, count);
    meaning.writes_any_key = (command->flags & COMMAND_WRITES) != 0 && meaning.key_count == 0;
    /* Neither gives a key a deadline. */
    if (command->form == FORM_FLUSH || strncmp(command->name, "FUNCTION ", 9) == 0)
        meaning.effect = EFFECT_DELETES;
    struct slice last = arguments[count - 1];
    if (count > 1 && (command->form == FORM_SCRIPT || command->form == FORM_SCRIPT_BY_HASH)) {
        meaning.script = command->form == FORM_SCRIPT ? scripts_add(scripts, catalog, arguments[1])
                                                      : scripts_find(scripts, arguments[1]);
        read_script(&meaning,
                    meaning.script != NULL ? meaning.script->traits : (struct script_traits){0},
                    arguments, count);
    } else if (command->form == FORM_FUNCTION) {
        read_script(&meaning, scripts->libraries, arguments, count);
    } else if (command->form == FORM_SCRIPT_LOAD) {
        scripts_add(scripts, catalog, last);
    } else if (command->form == FORM_FUNCTION_LOAD) {
        scripts_add_library(scripts, slice_is(arguments[1], "load")
                                         ? traits_of_library(catalog, last)
                                         : (struct script_traits){0});
    } else {
        read_form(&meaning, arguments, count);
    }
    if (meaning.key_count == 0)
        meaning.flags |= COMMAND_VARIES;
    return meaning;
}

void meaning_write_question(const struct meaning *meaning, const struct slice *arguments,
                            size_t count, struct buffer *out)
{
    struct reply question = {.bytes = *out};
    reply_array(&question, count);
    size_t written = 0;
    if (meaning->script != NULL) {
        reply_text(&question, "EVAL_RO");
        reply_bulk(&question, buffer_slice(&meaning->script->source));
        written = 2;
    } else if (meaning->command->form == FORM_FUNCTION) {
        reply_text(&question, "FCALL_RO");
        written = 1;
    }
    for (; written < count; written++)
        reply_bulk(&question, arguments[written]);
    *out = question.bytes;
}

struct slice meaning_shown_key(const struct meaning *meaning, const struct slice *arguments)
{
    const struct slice *keys = arguments + meaning->first_key;
    size_t index = 0;
    if ((meaning->flags & COMMAND_HAS_LOOSE_KEYS) != 0 && meaning->command->first_key == 0) {
        /* Such keys follow STREAMS, or a timeout and their count. */
        double number;
        while (index + 1 < meaning->key_count && number_parse_double(keys[index], &number))
            index++;
        for (size_t i = 0; i + 1 < meaning->key_count; i++)
            if (slice_is(keys[i], "streams"))
                return keys[i + 1];
    }
    return meaning->key_count > 0 ? keys[index] : SLICE("");
}
