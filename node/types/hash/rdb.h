#pragma once

#include "node/types/rdb/form.h"

extern const struct rdb_form hash_rdb_form;
