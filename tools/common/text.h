/* Numbers, INFO fields and replies as text. */
#pragma once

#include "proto/buffer.h"

#include <hiredis/hiredis.h>

/* A whole decimal number and nothing else. */
bool text_to_integer(const char *text, int64_t *value);
/* The contents as a C string, valid until the buffer changes. */
const char *text_of(struct buffer *buffer);
/* Appends valid UTF-8 without control characters: other bytes become \xNN. */
void text_append_printable(struct buffer *out, struct slice bytes);
/* Appends the plain form of a reply: OK, 5, value, (nil), (error) ERR ..., [a, b]. */
void text_append_reply(struct buffer *out, const redisReply *reply);

/* The value of `name:value` in an INFO reply. Its data is NULL when the field is absent. */
struct slice info_field(const char *info, const char *name);
int64_t info_integer(const char *info, const char *name, int64_t absent);
