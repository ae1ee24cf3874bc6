/* What the values in the coordinator share. An id is 16 hexadecimal digits. */
#pragma once

#include "proto/buffer.h"

#include <jansson.h>

json_t *id_to_json(uint64_t id);
bool id_parse(struct slice text, uint64_t *id);
/* Takes the value. */
void json_append_to(struct buffer *out, json_t *value);
