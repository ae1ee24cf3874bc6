/* Empty buffers for the next connection that needs one, so that an idle connection holds none. */
#pragma once

#include "proto/buffer.h"

enum {
    POOLED_BUFFERS_MAX = 128
};

/* All zeroes is an empty pool. */
struct buffer_pool {
    struct buffer buffers[POOLED_BUFFERS_MAX];
    size_t count;
    size_t capacity;
};

/* All zeroes if there is none. */
struct buffer buffer_pool_take(struct buffer_pool *pool);
/* Prefers one that will not have to grow to hold so much. */
struct buffer buffer_pool_take_for(struct buffer_pool *pool, size_t len);
/* Keeps the buffer's memory or frees it, and leaves the buffer without any. */
void buffer_pool_give(struct buffer_pool *pool, struct buffer *buffer);
void buffer_pool_free(struct buffer_pool *pool);
