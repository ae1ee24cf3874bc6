/* Text that is safe to show, and JSON on the standard output. */
#pragma once

#include "proto/buffer.h"

#include <jansson.h>

/* As text_append_printable gives it. */
json_t *printable_string(const char *text);
/* Printable, and if it is longer than that, cut between two characters and ended with "…". */
void append_shortened(struct buffer *out, struct slice text, size_t len_max);

/* Both release the value. */
void output_json(json_t *value);
void output_json_line(json_t *value);
