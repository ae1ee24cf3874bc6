/* Paths, small files, and finding programs. */
#pragma once

#include "proto/buffer.h"
#include "tools/common/failure.h"

#include <limits.h>

struct path {
    char text[PATH_MAX];
};

struct path path_join(const char *folder, const char *name);
struct path path_absolute(const char *path);
/* Replaces the file in one step. */
bool file_write(const char *path, struct slice contents, struct failure *failure);
bool file_read(const char *path, struct buffer *out, struct failure *failure);
/* Appends the last lines of a text file, without the final newline. */
void file_read_tail(const char *path, int lines, struct buffer *out);

/* The absolute path of a program: `name` itself if it has a slash, else the first one in
 * `first_folder` (which may be NULL) or on PATH. */
bool program_find(const char *name, const char *first_folder, struct path *found);
struct path program_own_folder(void);
