#pragma once

#include "node/types/rdb/form.h"

extern const struct rdb_form list_rdb_form;
