/* Parses requests in place: RESP arrays of bulk strings, and inline commands. */
#pragma once

#include "proto/buffer.h"

enum {
    REQUEST_LINE_MAX = 64 * 1024
};

enum request_status {
    REQUEST_COMPLETE,
    REQUEST_INCOMPLETE,
    REQUEST_MALFORMED
};

/* How far an incomplete request was checked, so that its bytes are not read again and again as
 * more arrive. All zeroes at the start of a request. */
struct request_progress {
    size_t checked_len;
    size_t arguments_left;
    size_t awaited_len; /* up to the end of an argument that is cut short, or 0 */
};

struct request_parser {
    size_t argument_len_max;
    bool unauthenticated; /* holds requests to a size that AUTH and HELLO need */

    /* struct slice: the arguments of each request parsed since the last reset, in order. They
     * point into the input, or into copies for an inline command. */
    struct buffer arguments;
    struct buffer copies;
    char error[64]; /* after REQUEST_MALFORMED: what follows "Protocol error: " */
};

/* Parses the request at the start of input. When it is complete, its arguments (none for an empty
 * request) are appended and *used_len is its size. Otherwise nothing is appended. */
enum request_status request_parse(struct request_parser *parser, struct request_progress *progress,
                                  struct slice input, size_t *used_len);

void request_parser_reset(struct request_parser *parser);
void request_parser_free(struct request_parser *parser);
