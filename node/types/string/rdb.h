#pragma once

#include "node/types/rdb/form.h"

extern const struct rdb_form string_rdb_form;
