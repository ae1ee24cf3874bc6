/* expired-stream: an entry for each key that expires, in a stream in database 0.
 *
 * Keys expire in the middle of lookups, when the stream must not move, so their entries wait here
 * for a moment. Whoever lets keys expire calls expired_stream_write before the changes are sent. */
#pragma once

#include "node/clients/client/client.h"

struct expiry_notes {
    const struct clients *clients;
    struct buffer notes;
    bool is_losing;
};

/* The store's before_expiry, with the notes as context. */
void expired_stream_note(void *context, unsigned database, const struct entry *entry);
void expired_stream_write_noted(struct expiry_notes *expiries);

static inline void expired_stream_write(struct expiry_notes *expiries)
{
    if (expiries->notes.len > 0)
        expired_stream_write_noted(expiries);
}
