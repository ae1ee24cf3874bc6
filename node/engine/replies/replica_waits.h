/* WAIT and LAPSE.AWAIT. */
#pragma once

#include "node/engine/replies/confirmations.h"

/* Both reply now or later. A timeout of zero is none. */
void wait_for_replicas(struct confirmations *confirmations, struct call *call, size_t replicas,
                       int64_t timeout_ms);
void wait_for_position(struct confirmations *confirmations, struct call *call,
                       struct position position, int64_t timeout_ms);
/* Answers each that can be answered. */
void replica_waits_review(struct confirmations *confirmations);
