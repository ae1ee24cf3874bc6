#include "node/persist/disk/claim.h"

#include <errno.h>
#include <stdlib.h>

static void explain(const char *path, enum file_kind kind, int cause, struct buffer *error)
{
    const char *off = kind == FILE_SNAPSHOT ? "--save \"\"" : "--appendonly no";
    if (cause == EWOULDBLOCK)
        buffer_printf(error,
                      "Another node is using %s. Give this one its own --dir or --%s, or run it "
                      "with %s",
                      path, kind == FILE_SNAPSHOT ? "dbfilename" : "appendfilename", off);
    else
        buffer_printf(error,
                      "Cannot write %s: %s. Set --dir to a folder that this user can write, or run "
                      "with %s",
                      path, strerror(cause), off);
}

bool claim_take(struct claim *claim, struct disk *disk, const char *path, enum file_kind kind,
                struct buffer *error)
{
    char *lock_path = path_with_suffix(path, LOCK_SUFFIX);
    int descriptor = disk->ops->open(disk, lock_path, OPEN_AND_LOCK);
    if (descriptor < 0) {
        explain(path, kind, errno, error);
        free(lock_path);
        return false;
    }
    *claim = (struct claim){disk, lock_path, descriptor};
    char *leftover = path_with_suffix(path, TEMPORARY_SUFFIX);
    disk->ops->remove(disk, leftover);
    free(leftover);
    return true;
}

void claim_release(struct claim *claim)
{
    if (!claim_is_held(claim))
        return;
    claim->disk->ops->remove(claim->disk, claim->lock_path);
    claim->disk->ops->close(claim->disk, claim->descriptor);
    free(claim->lock_path);
    *claim = (struct claim){0};
}
