/* The text of INFO. */
#pragma once

#include "node/admin/common/internal.h"

/* Each appends one line. */
void info_integer(struct buffer *text, const char *name, int64_t value);
void info_count(struct buffer *text, const char *name, uint64_t value);
void info_ratio(struct buffer *text, const char *name, double value);
void info_text(struct buffer *text, const char *name, const char *value);
/* Two lines: the number, and a rounded form under name_human. */
void info_bytes(struct buffer *text, const char *name, size_t bytes);
