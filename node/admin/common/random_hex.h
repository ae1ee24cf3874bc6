/* Text that nobody can guess. */
#pragma once

#include "proto/buffer.h"

void random_hex(struct buffer *text, size_t digit_count);
