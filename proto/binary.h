/* Little-endian fields one after another, for the state and the messages of moves. */
#pragma once

#include "proto/buffer.h"
#include "proto/slots.h"

/* After a failure, all that is taken is zero or empty. */
struct binary_reader {
    struct slice rest;
    bool has_failed;
};

/* 64 bits. */
void binary_put(struct buffer *bytes, uint64_t number);
uint64_t binary_take(struct binary_reader *reader);
/* Its length, and its bytes. */
void binary_put_text(struct buffer *bytes, struct slice text);
struct slice binary_take_text(struct binary_reader *reader);
/* A text of the first and last slot of each range, in 16 bits each. */
void binary_put_slots(struct buffer *bytes, const struct slot_set *slots);
void binary_take_slots(struct binary_reader *reader, struct slot_set *slots);
