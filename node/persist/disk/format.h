/* The names of lapse's own files, and the header that stands before their frames.
 * docs/persistence.md describes the format. */
#pragma once

#include "node/config/config.h"

enum {
    FORMAT_VERSION = 1,
    FORMAT_HEADER_BYTES = 16,
};

#define TEMPORARY_SUFFIX ".tmp"
#define LOCK_SUFFIX ".lock"
#define SUPERSEDED_SUFFIX ".old"
#define FOREIGN_SUFFIX ".from-redis"

enum file_kind {
    FILE_SNAPSHOT,
    FILE_LOG,
};

const char *file_kind_name(enum file_kind kind);
/* Absolute. The caller frees it, as with path_with_suffix(). */
char *file_path(const struct config *config, enum file_kind kind);
/* Where the first release kept the snapshot that now has this path. */
char *old_snapshot_path(const char *path);
/* Of a file that is about the node and not its data. Nodes may share a folder. */
char *node_file_path(const struct config *config, const char *suffix);
char *path_with_suffix(const char *path, const char *suffix);

void format_append_header(struct buffer *out);
/* Whether a file that starts with these bytes is meant to be one of frames. */
bool format_is_named_in(struct slice start);
/* Whether a file that starts with these bytes can be read. If not, appends the cause. */
bool format_check_header(struct slice start, struct buffer *cause);
