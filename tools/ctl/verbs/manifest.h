/* The list of a backup's files. A cluster's backup is a folder, in which backup.json has it. */
#pragma once

#include "tools/ctl/base/ctl.h"

#define MANIFEST_NAME "backup.json"

struct backup_file {
    char *path;
    struct slot_set slots; /* in which it may have keys */
};

/* `files` gets struct backup_file, and must be freed in either case. The path may be one file's. */
bool manifest_read(struct ctl *ctl, const char *path, struct buffer *files);
void manifest_free(struct buffer *files);
/* Of files that lie in one folder. */
void manifest_encode(const struct buffer *files, struct buffer *text);
