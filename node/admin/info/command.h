/* INFO, for those who are not clients. */
#pragma once

#include "proto/buffer.h"

/* The text of INFO ALL. */
void admin_write_all_info(void *admin, struct buffer *text);
