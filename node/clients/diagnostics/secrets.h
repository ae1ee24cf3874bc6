/* Keeps passwords out of MONITOR and the slow log. */
#pragma once

#include "node/clients/client/client.h"
#include "node/types/call/call.h"

/* The argument, or a placeholder if it may be a secret. */
struct slice secrets_shown_argument(const struct call *call, size_t position);
