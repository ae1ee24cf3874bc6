/* How one type of value is read from RDB and written to it. */
#pragma once

#include "node/types/rdb/build.h"
#include "node/types/rdb/dump.h"

#define RDB_CODE_BIT(code) (UINT64_C(1) << (code))

struct rdb_form {
    uint64_t codes;    /* that it reads, each as RDB_CODE_BIT */
    rdb_step_fn *read; /* the first step */

    /* As rdb_dump_slice. Starts with rdb_dump_head. Packs only if the writer has room for that. */
    bool (*write)(struct rdb_dump *dump);
    /* Optional: the lowest version that holds the value at all, or that loses nothing of it. */
    enum rdb_version (*version)(const struct entry *entry, int64_t hiding_ms, bool is_lossless);
};
