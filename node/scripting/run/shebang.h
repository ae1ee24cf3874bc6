/* The first line of a script or library: `#!lua flags=no-writes` or `#!lua name=mine`. A function
 * that returns false has appended the cause to error, without an error code. */
#pragma once

#include "proto/buffer.h"

enum script_flag {
    SCRIPT_NO_WRITES = 1 << 0,
    SCRIPT_ALLOW_OOM = 1 << 1,
    SCRIPT_ALLOW_STALE = 1 << 2,
    SCRIPT_NO_CLUSTER = 1 << 3,
    SCRIPT_ALLOW_CROSS_SLOT_KEYS = 1 << 4,
    SCRIPT_NAMED_FLAG_COUNT = 5,
    /* It has no shebang, so each of its commands is judged as it comes. */
    SCRIPT_UNDECLARED = 1 << SCRIPT_NAMED_FLAG_COUNT,
};

/* By bit number. */
extern const char *const script_flag_names[SCRIPT_NAMED_FLAG_COUNT];
/* 0 for an unknown name. */
unsigned script_flag_named(struct slice name);

#define ERR_LIBRARY_NAME                                                                       \
    "Library names can only contain letters, numbers, or underscores(_) and must be at least " \
    "one character long"
/* For a library or a function. */
bool script_name_is_valid(struct slice name);

bool shebang_script_flags(struct slice source, unsigned *flags, struct buffer *error);
bool shebang_library_name(struct slice source, struct buffer *name, struct buffer *error);
/* The Lua code, with its lines numbered as in the source. */
struct slice shebang_body(struct slice source);
