/* Converts between the small forms and Redis's packed ones, without spelling out their numbers. */
#pragma once

#include "node/types/rdb/form.h"

/* For a hash without deadlines, or a sorted set. */
rdb_fill_fn small_rdb_fill_pairs;
rdb_fill_fn small_rdb_fill_set;

/* Each writes the whole record, or returns false if the value or the reader does not suit. */
bool small_rdb_write_pairs(const struct rdb_dump *dump, enum rdb_code code);
bool small_rdb_write_integers(const struct rdb_dump *dump);
