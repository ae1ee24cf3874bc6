#include "node/scripting/run/shebang.h"

#include "proto/words.h"

#include <ctype.h>

const char *const script_flag_names[SCRIPT_NAMED_FLAG_COUNT] = {
    "no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys"};

unsigned script_flag_named(struct slice name)
{
    for (unsigned bit = 0; bit < SCRIPT_NAMED_FLAG_COUNT; bit++) {
        if (slice_is(name, script_flag_names[bit]))
            return 1U << bit;
    }
    return 0;
}

bool script_name_is_valid(struct slice name)
{
    for (size_t i = 0; i < name.len; i++) {
        if (!isalnum((unsigned char)name.data[i]) && name.data[i] != '_')
            return false;
    }
    return name.len > 0;
}

static bool take_prefix(struct slice *text, struct slice prefix)
{
    if (text->len < prefix.len || strncasecmp(text->data, prefix.data, prefix.len) != 0)
        return false;
    *text = slice_after(*text, prefix.len);
    return true;
}

/* Leaves source after its byte order mark, if it has one. */
static bool has_shebang(struct slice *source)
{
    if (source->len > 0 && source->data[0] == '\xef')
        take_prefix(source, SLICE("\xef\xbb\xbf"));
    return source->len >= 2 && source->data[0] == '#' && source->data[1] == '!';
}

struct slice shebang_body(struct slice source)
{
    if (!has_shebang(&source))
        return source;
    const char *end = memchr(source.data, '\n', source.len);
    return slice_after(source, end != NULL ? (size_t)(end - source.data) : source.len);
}

static bool fail(struct buffer *error, const char *cause, struct slice culprit)
{
    buffer_printf(error, "%s%.*s", cause, SLICE_FORMAT(culprit));
    return false;
}

struct first_line {
    struct buffer room;
    struct buffer words;
};

static bool split_first_line(struct slice source, struct first_line *line)
{
    struct slice text = {source.data, source.len - shebang_body(source).len};
    return words_split(text, buffer_reserve(&line->room, text.len), &line->words);
}

static void free_first_line(struct first_line *line)
{
    buffer_free(&line->room);
    buffer_free(&line->words);
}

static bool read_flags(struct slice list, unsigned *flags, struct buffer *error)
{
    for (bool has_more = list.len > 0; has_more;) {
        const char *comma = memchr(list.data, ',', list.len);
        has_more = comma != NULL;
        struct slice name = {list.data, has_more ? (size_t)(comma - list.data) : list.len};
        if (script_flag_named(name) == 0)
            return fail(error, "Unexpected flag in script shebang: ", name);
        *flags |= script_flag_named(name);
        list = slice_after(list, name.len + has_more);
    }
    return true;
}

static bool read_script_options(const struct buffer *line, unsigned *flags, struct buffer *error)
{
    struct slice *words = BUFFER_ITEMS(line, struct slice);
    if (!slice_equal(words[0], SLICE("#!lua")))
        return fail(error, "Unexpected engine in script shebang: ", words[0]);
    for (size_t i = 1; i < BUFFER_COUNT(line, struct slice); i++) {
        if (!take_prefix(&words[i], SLICE("flags=")))
            return fail(error, "Unknown lua shebang option: ", words[i]);
        if (!read_flags(words[i], flags, error))
            return false;
    }
    return true;
}

bool shebang_script_flags(struct slice source, unsigned *flags, struct buffer *error)
{
    *flags = has_shebang(&source) ? 0 : SCRIPT_UNDECLARED;
    if (*flags == SCRIPT_UNDECLARED)
        return true;
    if (shebang_body(source).len == 0)
        return fail(error, "Invalid script shebang", SLICE(""));
    struct first_line line = {0};
    bool is_valid = split_first_line(source, &line)
                        ? read_script_options(&line.words, flags, error)
                        : fail(error, "Invalid engine in script shebang", SLICE(""));
    free_first_line(&line);
    return is_valid;
}

static bool read_library_options(const struct buffer *line, struct buffer *name,
                                 struct buffer *error)
{
    struct slice *words = BUFFER_ITEMS(line, struct slice);
    size_t count = BUFFER_COUNT(line, struct slice);
    for (size_t i = 1; i < count; i++) {
        if (!take_prefix(&words[i], SLICE("name=")))
            return fail(error, "Invalid metadata value given: ", words[i]);
        if (i > 1)
            return fail(error, "Invalid metadata value, name argument was given multiple times",
                        SLICE(""));
    }
    if (count == 1)
        return fail(error, "Library name was not given", SLICE(""));
    if (!script_name_is_valid(words[1]))
        return fail(error, ERR_LIBRARY_NAME, SLICE(""));
    struct slice engine = slice_after(words[0], 2);
    if (!slice_is(engine, "lua")) {
        buffer_printf(error, "Engine '%.*s' not found", SLICE_FORMAT(engine));
        return false;
    }
    buffer_append(name, words[1]);
    return true;
}

bool shebang_library_name(struct slice source, struct buffer *name, struct buffer *error)
{
    if (!has_shebang(&source))
        return fail(error, "Missing library metadata", SLICE(""));
    struct first_line line = {0};
    bool is_valid = shebang_body(source).len > 0 && split_first_line(source, &line)
                        ? read_library_options(&line.words, name, error)
                        : fail(error, "Invalid library metadata", SLICE(""));
    free_first_line(&line);
    return is_valid;
}
