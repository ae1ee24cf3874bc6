#include "tools/lab/judge/traits.h"

#include "tools/lab/judge/tokens.h"

/* With these, two nodes with the same data may answer differently. */
static const char varying_words[] =
    "random os pairs next encode pack setresp foreach tostring gcinfo collectgarbage "
    "'BYLEX' 'bylex' \"BYLEX\" \"bylex\"";
/* With these, a call may be made that the text does not show. */
static const char hiding_words[] = "_G loadstring load getfenv setfenv";
/* What follows one of these may not run. */
static const char branching_words[] = "if do repeat function and or";

struct examination {
    const struct catalog *catalog;
    struct slice source;
    const char *key_tables; /* the names under which it has its declared keys */
    bool has_branched;
    struct script_traits traits;
};

/* A token, and the four before it. */
struct window {
    struct slice token, back[4];
    struct slice rest;
};

static bool window_advance(struct window *window)
{
    memmove(window->back + 1, window->back, sizeof window->back - sizeof *window->back);
    window->back[0] = window->token;
    window->token = token_take(&window->rest);
    return window->token.len > 0;
}

static bool skip_index(struct slice *rest)
{
    return token_skip(rest, "[") && token_is_word(token_take(rest)) && token_skip(rest, "]");
}

static bool is_called(struct slice source, struct slice name)
{
    for (struct window at = {.rest = source}; window_advance(&at);)
        if (slice_equal(at.token, name) && !token_is_among(at.back[0], "function") &&
            token_skip(&at.rest, "("))
            return true;
    return false;
}

/* A function that the text itself calls may be given other keys. */
static bool is_parameter_of_callback(const struct examination *examination, const struct window *at)
{
    if (token_is_among(at->back[2], "function"))
        return !is_called(examination->source, at->back[1]);
    return token_is_among(at->back[1], "function") &&
           (token_is_among(at->back[2], ",") || token_is_among(at->back[3], "callback"));
}

/* Whether the table of keys is only ever read. */
static bool keeps_keys(const struct examination *examination)
{
    for (struct window at = {.rest = examination->source}; window_advance(&at);) {
        if (!token_is_among(at.token, examination->key_tables) || token_is_among(at.back[0], "#"))
            continue;
        struct slice rest = at.rest;
        bool is_read = skip_index(&rest) && !token_skip(&rest, "=");
        if (!is_read && !(token_is_among(at.back[0], "(") &&
                          (token_is_among(at.back[1], "ipairs pairs unpack") ||
                           is_parameter_of_callback(examination, &at))))
            return false;
    }
    return true;
}

/* Whether the name stands only in `local name = KEYS[...]`, and after commands' names. */
static bool is_alias_of_key(const struct examination *examination, struct slice name)
{
    for (struct window at = {.rest = examination->source}; window_advance(&at);) {
        if (!slice_equal(at.token, name) ||
            (token_is_among(at.back[0], ",") && token_is_quoted(at.back[1])))
            continue;
        if (!token_is_among(at.back[0], "local") || !token_skip(&at.rest, "=") ||
            !token_is_among(token_take(&at.rest), examination->key_tables) || !skip_index(&at.rest))
            return false;
        struct slice next = token_take(&(struct slice){at.rest.data, at.rest.len});
        if (token_is_word(next) ? token_is_among(next, "and or") : !token_is_among(next, ";"))
            return false;
    }
    return token_is_word(name) && (name.data[0] < '0' || name.data[0] > '9');
}

static bool skip_key(const struct examination *examination, struct slice *rest)
{
    struct slice name = token_take(rest);
    return token_is_among(name, examination->key_tables) ? skip_index(rest)
                                                         : is_alias_of_key(examination, name);
}

/* Whether SET, after its name, has just a key and a value, or those and a TTL. */
static bool is_unconditional_set(struct slice rest)
{
    int depth = 1, commas = 0;
    for (struct slice token; depth > 0 && (token = token_take(&rest)).len > 0;) {
        depth += token_is_among(token, "( {") - token_is_among(token, ") }");
        if (token_is_among(token, "unpack"))
            return false;
        if (depth > 1 || !token_is_among(token, ",") || ++commas < 3)
            continue;
        if (commas > 4 ||
            (commas == 3 && !token_is_among(token_take(&rest), "'EX' 'PX' 'ex' 'px' "
                                                               "\"EX\" \"PX\" \"ex\" \"px\"")))
            return false;
    }
    return true;
}

/* Reads what follows redis.call. A call that may fail unnoticed proves no change. */
static bool examine_call(struct examination *examination, struct slice *rest, bool may_fail)
{
    struct slice name = token_skip(rest, "(") ? token_take(rest) : SLICE("");
    if (!token_is_quoted(name))
        return false;
    name = (struct slice){name.data + 1, name.len - 2};
    const struct command *command = catalog_find(examination->catalog, &name, 1);
    if (command->name[0] == '\0')
        return false;
    unsigned flags = command->flags;
    if (command->form == FORM_SET && is_unconditional_set(*rest))
        flags |= COMMAND_ALWAYS_CHANGES;
    if (may_fail || examination->has_branched || command->form == FORM_WRITE_BY_OPTION)
        flags &= ~COMMAND_ALWAYS_CHANGES;
    bool has_no_key = slice_is(name, "time") || slice_is(name, "publish");
    if ((flags & COMMAND_WRITES) != 0)
        flags &= ~COMMAND_VARIES;
    else if (command->order != ORDER_FIXED || has_no_key)
        flags |= COMMAND_VARIES;
    examination->traits.flags |= flags;
    if (has_no_key)
        return token_skip(rest, ")") || token_skip(rest, ",");
    return command->first_key == 1 && (command->flags & COMMAND_HAS_LOOSE_KEYS) == 0 &&
           command->form != FORM_TO_DATABASE && token_skip(rest, ",") &&
           skip_key(examination, rest) &&
           (token_skip(rest, ")") || (command->last_key == 1 && token_skip(rest, ",")));
}

/* Reads what follows `redis`. */
static bool examine_use(struct examination *examination, struct slice *rest)
{
    if (!token_skip(rest, "."))
        return false;
    bool may_fail = token_skip(rest, "pcall");
    return (!may_fail && !token_skip(rest, "call")) || examine_call(examination, rest, may_fail);
}

static struct script_traits examine(struct examination examination)
{
    struct script_traits *traits = &examination.traits;
    struct slice rest = examination.source;
    traits->is_plain = true;
    for (struct slice token; traits->is_plain && (token = token_take(&rest)).len > 0;) {
        examination.has_branched |= token_is_among(token, branching_words);
        if (token_is_among(token, varying_words))
            traits->flags |= COMMAND_VARIES;
        else if (token_is_among(token, hiding_words))
            traits->is_plain = false;
        else if (token_is_among(token, "redis server"))
            traits->is_plain = examine_use(&examination, &rest);
    }
    traits->is_plain = traits->is_plain && keeps_keys(&examination);
    return *traits;
}

struct script_traits traits_of_script(const struct catalog *catalog, struct slice source)
{
    return examine((struct examination){catalog, source, .key_tables = "KEYS"});
}

struct script_traits traits_of_library(const struct catalog *catalog, struct slice source)
{
    return examine((struct examination){catalog, source, .key_tables = "KEYS keys"});
}
