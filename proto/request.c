#include "proto/request.h"

#include "proto/memory.h"
#include "proto/number.h"
#include "proto/words.h"

#include <stdio.h>

enum {
    UNAUTHENTICATED_ARGUMENTS_MAX = 10,
    UNAUTHENTICATED_ARGUMENT_LEN_MAX = 16384,
    SHORTEST_ARGUMENT_LEN = sizeof "$0\r\n\r\n" - 1,
    SHORT_NUMBER_MAX = 9999,
    SHORT_HEADER_LEN_MAX = sizeof "$9999\r" - 1,
    KEPT_ARGUMENTS_BYTES_MAX = 1 << 20,
};

static enum request_status malformed(struct request_parser *parser, const char *cause)
{
    snprintf(parser->error, sizeof parser->error, "%s", cause);
    return REQUEST_MALFORMED;
}

/* Reads the header line at *at, whatever it holds. A line that is no number gives INT64_MIN. */
static enum request_status read_any_header(struct request_parser *parser, const char **at,
                                           const char *end, char type, int64_t *number)
{
    size_t available = (size_t)(end - *at);
    const char *line_end = memchr(*at, '\r', available);
    if (line_end == NULL && available > REQUEST_LINE_MAX)
        return malformed(parser,
                         type == '*' ? "too big mbulk count string" : "too big bulk count string");
    if (line_end == NULL || end - line_end < 2)
        return REQUEST_INCOMPLETE;
    if (**at != type) {
        snprintf(parser->error, sizeof parser->error, "expected '%c', got '%c'", type, **at);
        return REQUEST_MALFORMED;
    }
    if (!number_parse_integer((struct slice){*at + 1, (size_t)(line_end - *at - 1)}, number))
        *number = INT64_MIN;
    *at = line_end + 2;
    return REQUEST_COMPLETE;
}

/* A line with a number of up to four digits, or NULL. */
static inline const char *after_short_header(const char *at, const char *end, char type,
                                             size_t *number)
{
    if (end - at < SHORT_HEADER_LEN_MAX || at[0] != type)
        return NULL;
    size_t value = (unsigned char)at[1] - (unsigned)'0';
    *number = value;
    if (at[2] == '\r')
        return value <= 9 ? at + 4 : NULL;
    if (value - 1 > 8)
        return NULL;
#pragma GCC unroll 3
    for (size_t i = 2; i <= 4; i++) {
        size_t digit = (unsigned char)at[i] - (unsigned)'0';
        if (digit > 9)
            return NULL;
        *number = value = value * 10 + digit;
        if (at[i + 1] == '\r')
            return i < 4 || end - at > SHORT_HEADER_LEN_MAX ? at + i + 3 : NULL;
    }
    return NULL;
}

static inline enum request_status read_header(struct request_parser *parser, const char **at,
                                              const char *end, char type, int64_t *number)
{
    size_t short_number;
    const char *line = after_short_header(*at, end, type, &short_number);
    if (line != NULL) {
        *at = line;
        *number = (int64_t)short_number;
        return REQUEST_COMPLETE;
    }
    /* Copies, so that the caller's variables can stay in registers. */
    line = *at;
    int64_t any_number = 0;
    enum request_status status = read_any_header(parser, &line, end, type, &any_number);
    *at = line;
    *number = any_number;
    return status;
}

/* Advances progress over whole arguments, and stores them if there is a place for them. */
static inline enum request_status read_arguments(struct request_parser *parser,
                                                 struct request_progress *progress,
                                                 struct slice input, struct slice *stored)
{
    const char *end = input.data + input.len;
    const char *checked = input.data + progress->checked_len;
    size_t len_max =
        parser->unauthenticated ? UNAUTHENTICATED_ARGUMENT_LEN_MAX : parser->argument_len_max;
    enum request_status status = REQUEST_COMPLETE;
    size_t left = progress->arguments_left;
    size_t awaited_len = 0;
    for (; left > 0; left--) {
        const char *at = checked;
        int64_t len;
        status = read_header(parser, &at, end, '$', &len);
        if (status != REQUEST_COMPLETE)
            break;
        if ((uint64_t)len > len_max)
            return malformed(parser, (uint64_t)len > parser->argument_len_max
                                         ? "invalid bulk length"
                                         : "unauthenticated bulk length");
        if (end - at < len + 2) {
            awaited_len = (size_t)(at - input.data) + (size_t)len + 2;
            status = REQUEST_INCOMPLETE;
            break;
        }
        if (stored != NULL)
            *stored++ = (struct slice){at, (size_t)len};
        checked = at + len + 2;
    }
    *progress = (struct request_progress){(size_t)(checked - input.data), left, awaited_len};
    return status;
}

static inline enum request_status parse_array(struct request_parser *parser,
                                              struct request_progress *progress, struct slice input,
                                              size_t *used_len)
{
    const char *at = input.data;
    int64_t count;
    enum request_status status = read_header(parser, &at, input.data + input.len, '*', &count);
    if (status != REQUEST_COMPLETE)
        return status;
    if (count == INT64_MIN || count > INT32_MAX)
        return malformed(parser, "invalid multibulk length");
    if (parser->unauthenticated && count > UNAUTHENTICATED_ARGUMENTS_MAX)
        return malformed(parser, "unauthenticated multibulk length");

    size_t declared = count > 0 ? (size_t)count : 0;
    struct request_progress reached = {(size_t)(at - input.data), declared, 0};
    /* Room is made for the arguments whose bytes can be here, never for a mere claim. */
    size_t possible = input.len / SHORTEST_ARGUMENT_LEN;
    size_t room_len = (declared < possible ? declared : possible) * sizeof(struct slice);
    void *room = buffer_reserve(&parser->arguments, room_len);
    status = read_arguments(parser, &reached, input, room);
    if (status == REQUEST_INCOMPLETE)
        *progress = reached;
    if (status != REQUEST_COMPLETE)
        return status;
    parser->arguments.len += room_len;
    *used_len = reached.checked_len;
    return REQUEST_COMPLETE;
}

static enum request_status parse_inline(struct request_parser *parser, struct slice input,
                                        size_t *used_len)
{
    size_t searched = input.len <= REQUEST_LINE_MAX ? input.len : REQUEST_LINE_MAX + 1;
    const char *line_end = memchr(input.data, '\n', searched);
    if (line_end == NULL)
        return input.len > REQUEST_LINE_MAX ? malformed(parser, "too big inline request")
                                            : REQUEST_INCOMPLETE;
    struct slice line = {input.data, (size_t)(line_end - input.data)};
    char *copy = memory_allocate(line.len);
    *BUFFER_PUSH(&parser->copies, char *) = copy;
    size_t earlier_len = parser->arguments.len;
    if (!words_split(line, copy, &parser->arguments)) {
        parser->arguments.len = earlier_len;
        return malformed(parser, "unbalanced quotes in request");
    }
    *used_len = line.len + 1;
    return REQUEST_COMPLETE;
}

static __attribute__((noinline)) enum request_status parse_any(struct request_parser *parser,
                                                               struct request_progress *progress,
                                                               struct slice input, size_t *used_len)
{
    if (input.len == 0)
        return REQUEST_INCOMPLETE;
    if (input.data[0] != '*')
        return parse_inline(parser, input, used_len);
    if (progress->arguments_left > 0) {
        enum request_status status = read_arguments(parser, progress, input, NULL);
        if (status != REQUEST_COMPLETE)
            return status;
    }
    return parse_array(parser, progress, input, used_len);
}

/* Nearly every request is a whole array of short arguments, which can break no limit. */
enum request_status request_parse(struct request_parser *parser, struct request_progress *progress,
                                  struct slice input, size_t *used_len)
{
    const char *end = input.data + input.len;
    size_t count;
    const char *at = input.len > 0 ? after_short_header(input.data, end, '*', &count) : NULL;
    struct buffer *arguments = &parser->arguments;
    if (at == NULL || progress->arguments_left > 0 || parser->unauthenticated ||
        parser->argument_len_max < SHORT_NUMBER_MAX ||
        arguments->capacity - arguments->len <= count * sizeof(struct slice))
        return parse_any(parser, progress, input, used_len);
    struct slice *stored = (struct slice *)(void *)(arguments->data + arguments->len);
    for (const struct slice *last = stored + count; stored < last; stored++) {
        size_t len;
        at = after_short_header(at, end, '$', &len);
        if (at == NULL || end - at < (ptrdiff_t)len + 2)
            return parse_any(parser, progress, input, used_len);
        *stored = (struct slice){at, len};
        at += len + 2;
    }
    arguments->len = (size_t)((char *)stored - arguments->data);
    *used_len = (size_t)(at - input.data);
    return REQUEST_COMPLETE;
}

void request_parser_reset(struct request_parser *parser)
{
    for (size_t i = 0; i < BUFFER_COUNT(&parser->copies, char *); i++)
        free(BUFFER_ITEMS(&parser->copies, char *)[i]);
    parser->copies.len = 0;
    parser->arguments.len = 0;
    if (parser->arguments.capacity > KEPT_ARGUMENTS_BYTES_MAX)
        buffer_free(&parser->arguments);
}

void request_parser_free(struct request_parser *parser)
{
    request_parser_reset(parser);
    buffer_free(&parser->arguments);
    buffer_free(&parser->copies);
}
