/* The reply to a write, and all after it, stays in the client's output until the replicas that
 * count and the files have the write. The client's commands go on running meanwhile. */
#pragma once

#include "node/engine/replies/confirmations.h"

/* For a unit that has changed data, or has run a write that found nothing to change: its reply
 * vouches for the data too. The reply starts at that position. */
void hold_after_write(struct confirmations *confirmations, struct client *client,
                      uint64_t reply_position);

/* These move the output, so never call them inside a command. */

/* Lets go of the confirmed replies, and puts an error in place of those that have timed out. */
void hold_review_all(struct confirmations *confirmations);
/* Takes in how far the files have come. */
void hold_review_stored(struct confirmations *confirmations);
/* Answers the held writes beyond stored_offset with the error. */
void hold_fail_unstored(struct confirmations *confirmations, const char *error);
/* Answers those that an in-sync replica lacks with -UNCONFIRMED and the reason. */
void hold_fail_unconfirmed(struct confirmations *confirmations, const char *reason);
