/* The errors for requests that are not admitted, where they take more than a line. */
#pragma once

#include "node/engine/state/engine.h"

void refuse_unknown(struct call *call);
/* Leaves only the code of the error at mark, for a client that has not logged in. */
void refusal_hide_cause(struct buffer *output, size_t mark);
/* Turns the error at mark into the cause of an aborted transaction. */
void refusal_abort_transaction(struct buffer *output, size_t mark);
