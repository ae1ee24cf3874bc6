/* What the statistics and the command logs keep of a call. None of this runs for most quick calls.
 */
#pragma once

#include "node/engine/state/engine.h"

/* For a call that was timed. False if it waits, and so does not count yet. */
bool records_note_duration(struct call *call, int64_t duration_ns);
/* Completes the records of a call that had waited. The context is the engine. */
void records_after_late_reply(void *context, struct client *client, bool is_error);
void records_note_reply_len(const struct call *call, size_t len);
