/* Prometheus's text format. */
#pragma once

#include "proto/buffer.h"

/* Writes the figures of METRICS that the text of INFO has. Reads nothing else, so that any thread
 * may call it. */
void prometheus_from_info(struct slice info, struct buffer *page);
