#include "tools/lab/judge/scripts.h"

#include <ctype.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <sys/param.h>

enum {
    SOURCE_BYTES_MAX = 32 << 10
};

/* With these, two nodes with the same data may answer differently. */
static const char *const varying_words[] = {"random",   "os",     "pairs",         "next",
                                            "encode",   "pack",   "setresp",       "foreach",
                                            "tostring", "gcinfo", "collectgarbage"};
/* With these, a call may be made that the text does not show. */
static const char *const hiding_words[] = {"_G", "loadstring", "load", "getfenv"};

static bool is_word_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

/* A word, or any other single character. Empty at the end. */
static struct slice take_token(struct slice *rest)
{
    while (rest->len > 0 && isspace((unsigned char)*rest->data))
        *rest = slice_after(*rest, 1);
    size_t len = rest->len > 0;
    while (len < rest->len && is_word_letter(*rest->data) && is_word_letter(rest->data[len]))
        len++;
    struct slice token = {rest->data, len};
    *rest = slice_after(*rest, len);
    return token;
}

static bool takes(struct slice *rest, const char *word)
{
    struct slice after = *rest;
    bool is_next = slice_is(take_token(&after), word);
    if (is_next)
        *rest = after;
    return is_next;
}

static bool takes_quote(struct slice *rest)
{
    return takes(rest, "'") || takes(rest, "\"");
}

static bool is_one_of(struct slice token, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (slice_equal(token, slice_of(words[i])))
            return true;
    return false;
}

/* Reads what follows redis.call. */
static bool examine_call(const struct catalog *catalog, struct slice *rest, unsigned *flags)
{
    if (!takes(rest, "(") || !takes_quote(rest))
        return false;
    struct slice name = take_token(rest);
    const struct command *command = catalog_find(catalog, &name, 1);
    if (!takes_quote(rest) || command->name[0] == '\0')
        return false;
    if ((command->flags & COMMAND_WRITES) != 0)
        *flags |= command->flags & ~COMMAND_VARIES;
    else
        *flags |= command->flags | (command->order != ORDER_FIXED ? COMMAND_VARIES : 0);
    if (slice_is(name, "time") || slice_is(name, "publish")) {
        *flags |= COMMAND_VARIES;
        return true;
    }
    if (command->first_key != 1 || (command->flags & COMMAND_HAS_LOOSE_KEYS) != 0 ||
        command->form == FORM_TO_DATABASE || !takes(rest, ",") || !takes(rest, "keys") ||
        !takes(rest, "["))
        return false;
    take_token(rest);
    return takes(rest, "]") && (takes(rest, ")") || (command->last_key == 1 && takes(rest, ",")));
}

struct script_traits script_examine(const struct catalog *catalog, struct slice source)
{
    struct script_traits traits = {.is_plain = true};
    for (struct slice token; traits.is_plain && (token = take_token(&source)).len > 0;) {
        if (is_one_of(token, varying_words, COUNT_OF(varying_words)))
            traits.flags |= COMMAND_VARIES;
        else if (is_one_of(token, hiding_words, COUNT_OF(hiding_words)))
            traits.is_plain = false;
        else if (slice_equal(token, SLICE("redis")) || slice_equal(token, SLICE("server")))
            traits.is_plain =
                takes(&source, ".") && (!(takes(&source, "call") || takes(&source, "pcall")) ||
                                        examine_call(catalog, &source, &traits.flags));
    }
    return traits;
}

const struct known_script *scripts_find(const struct scripts *scripts, struct slice hash)
{
    for (size_t i = 0; i < MIN(scripts->count, SCRIPTS_KEPT); i++)
        if (slice_is(hash, scripts->known[i].hash))
            return &scripts->known[i];
    return NULL;
}

const struct known_script *scripts_add(struct scripts *scripts, const struct catalog *catalog,
                                       struct slice source)
{
    if (source.len > SOURCE_BYTES_MAX)
        return NULL;
    for (size_t i = 0; i < MIN(scripts->count, SCRIPTS_KEPT); i++)
        if (slice_equal(source, buffer_slice(&scripts->known[i].source)))
            return &scripts->known[i];
    struct known_script *script = &scripts->known[scripts->count++ % SCRIPTS_KEPT];
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA1((const unsigned char *)source.data, source.len, digest);
    for (size_t i = 0; i < sizeof digest; i++)
        snprintf(script->hash + 2 * i, 3, "%02x", digest[i]);
    script->source.len = 0;
    buffer_append(&script->source, source);
    script->traits = script_examine(catalog, source);
    return script;
}

void scripts_add_library(struct scripts *scripts, struct script_traits traits)
{
    scripts->libraries.is_plain =
        traits.is_plain && (!scripts->has_libraries || scripts->libraries.is_plain);
    scripts->libraries.flags |= traits.flags;
    scripts->has_libraries = true;
}

void scripts_free(struct scripts *scripts)
{
    for (size_t i = 0; i < SCRIPTS_KEPT; i++)
        buffer_free(&scripts->known[i].source);
}
