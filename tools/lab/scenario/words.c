#include "tools/lab/scenario/words.h"

#include "proto/memory.h"
#include "proto/words.h"
#include "tools/common/text.h"

#include <ctype.h>

static bool at_gap(struct slice rest)
{
    return rest.len == 0 || isspace((unsigned char)rest.data[0]);
}

static char take(struct slice *rest)
{
    char byte = rest->data[0];
    *rest = slice_after(*rest, 1);
    return byte;
}

/* Up to the closing quote, or 0 if there is none. */
static size_t quoted_len(struct slice rest)
{
    char quote = rest.data[0];
    for (size_t at = 1; at < rest.len; at++) {
        if (rest.data[at] == quote)
            return at + 1;
        if (rest.data[at] == '\\' && at + 1 < rest.len &&
            (quote == '"' || rest.data[at + 1] == quote))
            at++;
    }
    return 0;
}

static bool take_quoted(struct slice *rest, struct buffer *text, struct failure *failure)
{
    struct slice source = {rest->data, quoted_len(*rest)};
    struct buffer unquoted = {0};
    if (source.len == 0 || !words_split(source, buffer_reserve(text, source.len), &unquoted))
        return FAIL(failure, "a quote is not closed");
    text->len = BUFFER_ITEMS(&unquoted, struct slice)[0].len;
    buffer_free(&unquoted);
    *rest = slice_after(*rest, source.len);
    return at_gap(*rest) || FAIL(failure, "a closing quote must be followed by a space");
}

/* Text pasted from a web page has no-break spaces, which would join words unseen. */
static bool take_bare(struct slice *rest, struct buffer *text, struct failure *failure)
{
    while (!at_gap(*rest))
        buffer_append_byte(text, take(rest));
    return strstr(text_of(text), "\xc2\xa0") == NULL ||
           FAIL(failure, "a no-break space is outside quotes: type an ordinary one");
}

static void skip_gap(struct slice *rest)
{
    while (rest->len > 0 && at_gap(*rest))
        take(rest);
}

bool words_read(struct words *words, struct slice line, struct failure *failure)
{
    *words = (struct words){0};
    struct buffer text = {0};
    bool valid = true;
    for (skip_gap(&line); valid && line.len > 0; skip_gap(&line)) {
        if (line.data[0] == '#') {
            take(&line);
            skip_gap(&line);
            words->remark = memory_copy_text(line);
            break;
        }
        bool quoted = line.data[0] == '"' || line.data[0] == '\'';
        text.len = 0;
        valid = quoted ? take_quoted(&line, &text, failure) : take_bare(&line, &text, failure);
        *BUFFER_PUSH(&words->items, struct word) =
            (struct word){memory_copy_text(buffer_slice(&text)), text.len, quoted};
    }
    buffer_free(&text);
    return valid;
}

void words_free(struct words *words)
{
    for (size_t i = 0; i < BUFFER_COUNT(&words->items, struct word); i++)
        free(BUFFER_ITEMS(&words->items, struct word)[i].text);
    buffer_free(&words->items);
    free(words->remark);
}
