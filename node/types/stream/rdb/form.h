#pragma once

#include "node/types/rdb/form.h"
#include "node/types/stream/storage/producers.h"

enum {
    RDB_ID_BYTES = 16,
    RDB_ENTRY_DELETED = 1,
    RDB_ENTRY_SAME_NAMES = 2,
};

extern const struct rdb_form stream_rdb_form;

/* From write.c. */
bool stream_rdb_write(struct rdb_dump *dump);
enum rdb_version stream_rdb_version(const struct entry *entry, int64_t hiding_ms, bool is_lossless);
