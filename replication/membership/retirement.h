/* The end of another shard. */
#pragma once

#include "replication/membership/membership.h"

/* Asks the coordinator, once, to delete the record of a shard without slots, and its members'
 * reports. The directory shows whether it did. Returns NULL, or the reason for not asking. */
const char *membership_forget_shard(struct membership *membership, struct slice name);
