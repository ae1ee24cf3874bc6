/* How many distinct elements have raised the registers of a HyperLogLog. */
#pragma once

#include "node/types/string/hyperloglog/hll.h"

uint64_t estimate_count(const struct hll_registers *registers);
