#pragma once

#include "node/types/rdb/form.h"

extern const struct rdb_form set_rdb_form;
