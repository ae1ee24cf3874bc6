/* What may be written to a client, and how much. */
#pragma once

#include "node/clients/client/client.h"

/* For a message that is no reply to its own command. Write to the result, then call
 * client_pushed. The message never lands inside a reply that is being written. NULL if the client
 * is closed. */
struct reply *client_push(struct client *client);
void client_pushed(struct client *client);
/* Call once its command has replied, if there are any. */
void client_send_deferred_pushes(struct client *client);
/* Call once a command has replied: drops the output from mark on, if CLIENT REPLY says so. */
void client_mute_reply(struct client *client, size_t mark);
/* Call after adding to its output: has that written, and enforces the output limit. */
void client_replied(struct client *client);
void client_enforce_output_limit(struct client *client);
/* Call before its commands run, and when other limits come to apply to it: bounds what one of them
 * can reply. */
void client_limit_reply(struct client *client);
/* Whether it must read some of its replies before more of its commands run. */
bool client_is_behind(const struct client *client);
/* Call after a command. Without an output limit, this is what keeps a client that does not read
 * from filling the memory: it runs nothing more until its output is written. */
void client_throttle_if_behind(struct client *client);

/* Large replies that pile up cost fresh memory and a second copy. So a client that has asked for
 * several waits for each to be written, for as long as it keeps up. `mark` is the output position
 * at which the last starts. */
static inline bool client_wants_pacing(const struct client *client, uint64_t mark)
{
    enum {
        PILED_LEN = 256 << 10,
        LARGE_REPLY_LEN = 16 << 10,
    };
    if (client_output_position(client) < mark + LARGE_REPLY_LEN || client->reads_slowly)
        return false;
    /* A reply that went straight to the socket has left nothing here, but may have filled that. */
    size_t len = client->reply.bytes.len;
    return len >= PILED_LEN || (len == 0 && client->unsent_len > 0);
}
void client_pace(struct client *client);
/* Lets the paced clients go on that have not kept up. Call it now and then. */
void clients_review_pacing(struct clients *clients);
