#pragma once

#include "node/types/rdb/form.h"

extern const struct rdb_form zset_rdb_form;
