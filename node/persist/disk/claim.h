/* The sole right to write a data file, held as a lock on a file beside it. */
#pragma once

#include "node/persist/disk/disk.h"
#include "node/persist/disk/format.h"

/* All zeroes is no claim. */
struct claim {
    struct disk *disk;
    char *lock_path;
    int descriptor;
};

/* Also removes what an interrupted save has left. The error says which flag to set. */
bool claim_take(struct claim *claim, struct disk *disk, const char *path, enum file_kind kind,
                struct buffer *error);
void claim_release(struct claim *claim);

static inline bool claim_is_held(const struct claim *claim)
{
    return claim->lock_path != NULL;
}
