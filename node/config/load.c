/* Reading files and command-line flags. */
#include "node/config/directive.h"

#include "node/config/coordination.h"
#include "node/config/renames.h"
#include "node/config/text_file.h"
#include "node/config/users.h"
#include "proto/memory.h"
#include "proto/words.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>

#define INCLUDE_DEPTH_MAX 16
#define INCLUDE_FILES_MAX 1024
#define NAME_SHOWN_MAX 64

struct loader {
    struct config *config;
    struct buffer *error;
    bool is_past_file; /* so CONFIG REWRITE cannot count on what is read now */
    unsigned depth;
    unsigned files;
};

static bool load_text(struct loader *loader, const char *name, struct slice text);

static bool load_file(struct loader *loader, const char *path)
{
    struct buffer content = {0};
    bool loaded = text_file_read(path, &content);
    if (!loaded)
        buffer_printf(loader->error, "can't read the config file %s: %s", path, strerror(errno));
    loaded = loaded && load_text(loader, path, buffer_slice(&content));
    buffer_free(&content);
    return loaded;
}

static void append_as_literal(struct buffer *pattern, const char *text)
{
    for (; *text != '\0'; text++)
        buffer_printf(pattern, "%s%c", strchr("*?[\\", *text) != NULL ? "\\" : "", *text);
}

static int stops_search(const char *folder, int cause)
{
    (void)folder;
    return cause != ENOENT;
}

static bool load_nested(struct loader *loader, const char *path)
{
    if (loader->depth == INCLUDE_DEPTH_MAX || ++loader->files > INCLUDE_FILES_MAX) {
        buffer_printf(loader->error, "too many included files; does one include itself?");
        return false;
    }
    loader->depth++;
    bool loaded = load_file(loader, path);
    loader->depth--;
    return loaded;
}

static bool load_matches(struct loader *loader, const char *pattern)
{
    glob_t found = {0};
    bool loaded = glob(pattern, 0, stops_search, &found) != GLOB_ABORTED;
    if (!loaded)
        buffer_printf(loader->error, "can't search for %s: %s", pattern, strerror(errno));
    for (size_t i = 0; loaded && i < found.gl_pathc; i++)
        loaded = load_nested(loader, found.gl_pathv[i]);
    globfree(&found);
    return loaded;
}

/* A pattern may match nothing, but a plain name must exist. */
static bool load_included(struct loader *loader, const struct slice *words, size_t count)
{
    if (count != 1) {
        buffer_printf(loader->error, "wrong number of arguments");
        return false;
    }
    char *name = memory_copy_text(words[0]);
    bool is_pattern = strpbrk(name, "*?[") != NULL;
    struct buffer path = {0};
    if (name[0] != '/') {
        if (is_pattern)
            append_as_literal(&path, loader->config->dir);
        else
            buffer_printf(&path, "%s", loader->config->dir);
        buffer_append_byte(&path, '/');
    }
    buffer_printf(&path, "%s", name);
    bool loaded = (is_pattern ? load_matches : load_nested)(loader, path.data);
    buffer_free(&path);
    free(name);
    return loaded;
}

static bool load_user(struct loader *loader, const char *origin, const struct slice *words,
                      size_t count)
{
    if (count == 0) {
        buffer_printf(loader->error, "wrong number of arguments");
        return false;
    }
    enum user_source source = loader->is_past_file ? USER_GIVEN_AT_START
                              : loader->depth > 0  ? USER_INCLUDED
                                                   : USER_IN_FILE;
    config_add_user(loader->config, words, count, source, origin);
    return true;
}

static bool load_rename(struct loader *loader, const char *origin, const struct slice *words,
                        size_t count)
{
    if (count != 2) {
        buffer_printf(loader->error, "expected a command and its new name, or \"\" to remove it");
        return false;
    }
    if (memchr(words[0].data, '\0', words[0].len) || memchr(words[1].data, '\0', words[1].len)) {
        buffer_printf(loader->error, "a name must not contain a NUL byte");
        return false;
    }
    config_add_rename(loader->config, words[0], words[1], origin);
    return true;
}

static bool load_value(struct loader *loader, const char *origin, struct slice name,
                       const struct slice *words, size_t count)
{
    if (slice_is(name, "include"))
        return load_included(loader, words, count);
    if (slice_is(name, "user"))
        return load_user(loader, origin, words, count);
    if (slice_is(name, "rename-command"))
        return load_rename(loader, origin, words, count);
    const struct directive *directive = directive_find(name);
    if (directive == NULL) {
        const char *why = directive_unsupported(name);
        buffer_printf(loader->error, "%s", why != NULL ? why : "unknown directive");
        return false;
    }
    /* A comment after a value is a common slip, and Redis does not take it either. */
    if (!directive->kind->many_words && count > 1 && words[1].len > 0 && words[1].data[0] == '#') {
        buffer_printf(loader->error, "a comment needs a line of its own");
        return false;
    }
    struct directive_state *state = directive_state(loader->config, directive);
    if (!directive_assign(loader->config, (struct value_input){directive, words, count,
                                                               state->given, loader->error}))
        return false;
    state->given = true;
    state->is_left_to_file =
        loader->is_past_file ? (directive->flags & ONE_START) != 0 : loader->depth > 0;
    state->included |= loader->depth > 0;
    return true;
}

/* The error names the directive but not the value, which may be a secret. */
static bool load_directive(struct loader *loader, const char *origin, const struct slice *words,
                           size_t count)
{
    size_t error_len = loader->error->len;
    struct slice shown = words[0];
    const char *equals = memchr(shown.data, '=', shown.len);
    shown.len = equals != NULL ? (size_t)(equals - shown.data) + 1 : shown.len;
    shown.len = shown.len < NAME_SHOWN_MAX ? shown.len : NAME_SHOWN_MAX;
    buffer_printf(loader->error, "%s: ", origin);
    text_append_word(loader->error, shown);
    buffer_printf(loader->error, ": ");
    if (!load_value(loader, origin, words[0], words + 1, count - 1))
        return false;
    loader->error->len = error_len;
    loader->error->data[error_len] = '\0';
    return true;
}

static bool load_text(struct loader *loader, const char *name, struct slice text)
{
    struct buffer origin = {0};
    bool loaded = true;
    struct slice line;
    for (size_t number = 1; loaded && text_next_line(&text, &line); number++) {
        if (text_line_is_blank(line))
            continue;
        origin.len = 0;
        buffer_printf(&origin, "%s:%zu", name, number);
        struct text_words words = {0};
        const char *fault = memchr(line.data, '\0', line.len) != NULL
                                ? "a NUL byte; save the file as UTF-8, not UTF-16"
                            : !text_split(&words, line) ? "unbalanced quotes"
                                                        : NULL;
        if (fault != NULL)
            buffer_printf(loader->error, "%s: %s", origin.data, fault);
        loaded = fault == NULL && load_directive(loader, origin.data, words.items, words.count);
        text_words_free(&words);
    }
    buffer_free(&origin);
    return loaded;
}

bool config_load_text(struct config *config, const char *name, struct slice text,
                      struct buffer *error)
{
    return load_text(&(struct loader){.config = config, .error = error}, name, text) &&
           coordination_settle(config, error);
}

static bool is_flag(const char *argument)
{
    return strncmp(argument, "--", 2) == 0 && argument[2] != '\0';
}

/* Loads the flag at the start of `arguments`. Returns how many it took, or 0 on failure. */
static int load_flag(struct loader *loader, int count, char *const *arguments)
{
    struct slice flag = slice_of(arguments[0] + 2);
    size_t name_len = strcspn(flag.data, "= ");
    if (flag.data[name_len] == ' ')
        return load_text(loader, "command line", flag) ? 1 : 0;

    struct buffer words = {0};
    *BUFFER_PUSH(&words, struct slice) = (struct slice){flag.data, name_len};
    bool needs_value = name_len == flag.len;
    if (!needs_value)
        *BUFFER_PUSH(&words, struct slice) = slice_after(flag, name_len + 1);
    if (slice_is(flag, "save") && (count == 1 || is_flag(arguments[1]))) {
        *BUFFER_PUSH(&words, struct slice) = SLICE("");
        needs_value = false;
    }
    /* The first value may itself start with dashes, as a password can. */
    int taken = 1;
    for (; taken < count && ((needs_value && taken == 1) || !is_flag(arguments[taken])); taken++)
        *BUFFER_PUSH(&words, struct slice) = slice_of(arguments[taken]);
    bool loaded = load_directive(loader, "command line", BUFFER_ITEMS(&words, struct slice),
                                 BUFFER_COUNT(&words, struct slice));
    buffer_free(&words);
    return loaded ? taken : 0;
}

void config_hide_secret_arguments(int count, char *const *arguments)
{
    bool is_secret = false;
    bool awaits_value = false;
    for (int i = 0; i < count; i++) {
        char *value = arguments[i];
        bool starts_flag = is_flag(value) && !awaits_value;
        if (starts_flag) {
            struct slice name = {value + 2, strcspn(value + 2, "= ")};
            is_secret = config_is_secret(name) || slice_is(name, "user") ||
                        slice_is(name, "rename-command");
            value += 2 + name.len;
        }
        awaits_value = starts_flag && is_secret && *value == '\0';
        if (is_secret)
            explicit_bzero(value, strlen(value));
    }
}

bool config_load_arguments(struct config *config, int count, char *const *arguments,
                           struct buffer *error)
{
    struct loader loader = {.config = config, .error = error};
    int next = 0;
    if (next < count && arguments[next][0] != '-') {
        if (!load_file(&loader, arguments[next]))
            return false;
        char *path = realpath(arguments[next++], NULL);
        if (path != NULL) {
            free(config->file);
            config->file = path;
        }
    }
    loader.is_past_file = true;
    if (next < count && strcmp(arguments[next], "-") == 0) {
        if (!load_file(&loader, "/dev/stdin"))
            return false;
        next++;
    }
    if (next < count && !is_flag(arguments[next])) {
        buffer_printf(error, "command line: expected --directive, not ");
        words_quote(error, slice_of(arguments[next]));
        return false;
    }
    while (next < count) {
        int taken = load_flag(&loader, count - next, arguments + next);
        if (taken == 0)
            return false;
        next += taken;
    }
    return coordination_settle(config, error);
}
