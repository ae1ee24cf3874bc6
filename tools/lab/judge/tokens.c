#include "tools/lab/judge/tokens.h"

#include <ctype.h>
#include <sys/param.h>

static bool is_word_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

/* The length of a bracket such as `[==[` or `]]` at the start of the text, or 0. */
static size_t bracket_len(struct slice text, char bracket)
{
    size_t len = 1;
    while (len < text.len && text.data[len] == '=')
        len++;
    return len < text.len && text.data[0] == bracket && text.data[len] == bracket ? len + 1 : 0;
}

/* 0 if none starts there. */
static size_t long_string_len(struct slice text)
{
    size_t opening_len = bracket_len(text, '[');
    for (size_t at = opening_len; opening_len > 0 && at < text.len; at++)
        if (text.data[at] == ']' && bracket_len(slice_after(text, at), ']') == opening_len)
            return at + opening_len;
    return opening_len > 0 ? text.len : 0;
}

static bool starts_with_two(struct slice text, char letter)
{
    return text.len >= 2 && text.data[0] == letter && text.data[1] == letter;
}

/* Of one space or comment, or 0. */
static size_t gap_len(struct slice text)
{
    if (!starts_with_two(text, '-'))
        return text.len > 0 && isspace((unsigned char)text.data[0]);
    size_t len = 2 + long_string_len(slice_after(text, 2));
    if (len > 2)
        return len;
    while (len < text.len && text.data[len] != '\n' && text.data[len] != '\r')
        len++;
    return len;
}

static size_t token_len(struct slice text)
{
    char first = text.data[0];
    size_t len = 1;
    if (first == '\'' || first == '"') {
        while (len < text.len && text.data[len] != first)
            len += text.data[len] == '\\' ? 2 : 1;
        return MIN(len + 1, text.len);
    }
    if (first == '[')
        return MAX(long_string_len(text), 1);
    while (len < text.len && is_word_letter(first) && is_word_letter(text.data[len]))
        len++;
    return starts_with_two(text, '=') ? 2 : len;
}

struct slice token_take(struct slice *rest)
{
    for (size_t len; (len = gap_len(*rest)) > 0;)
        *rest = slice_after(*rest, len);
    struct slice token = {rest->data, rest->len > 0 ? token_len(*rest) : 0};
    *rest = slice_after(*rest, token.len);
    return token;
}

bool token_skip(struct slice *rest, const char *text)
{
    struct slice after = *rest;
    bool is_next = slice_equal(token_take(&after), slice_of(text));
    if (is_next)
        *rest = after;
    return is_next;
}

bool token_is_word(struct slice token)
{
    return token.len > 0 && is_word_letter(token.data[0]);
}

bool token_is_quoted(struct slice token)
{
    return token.len >= 2 && (token.data[0] == '\'' || token.data[0] == '"');
}

bool token_is_among(struct slice token, const char *texts)
{
    for (size_t len; (len = strcspn(texts, " ")) > 0; texts += len + (texts[len] == ' '))
        if (slice_equal(token, (struct slice){texts, len}))
            return true;
    return false;
}
