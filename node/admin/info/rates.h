/* The recent samples behind INFO's instantaneous_ fields, and CONFIG RESETSTAT. */
#pragma once

#include "node/admin/common/internal.h"

struct rate_sample rates_sample(const struct engine *engine);
void rates_restart(struct admin *admin);
/* An info_fn, whose context is the admin. */
void rates_write_info(void *context, struct buffer *text);
void admin_reset_stats(struct admin *admin);
