#include "node/server/connections/buffer_pool.h"

enum {
    CAPACITY_MAX = 64 << 20
};

struct buffer buffer_pool_take(struct buffer_pool *pool)
{
    if (pool->count == 0)
        return (struct buffer){0};
    struct buffer buffer = pool->buffers[--pool->count];
    pool->capacity -= buffer.capacity;
    return buffer;
}

struct buffer buffer_pool_take_for(struct buffer_pool *pool, size_t len)
{
    for (size_t i = pool->count; i-- > 0;) {
        struct buffer roomy = pool->buffers[i];
        if (roomy.capacity > len) {
            pool->buffers[i] = pool->buffers[pool->count - 1];
            pool->buffers[pool->count - 1] = roomy;
            break;
        }
    }
    return buffer_pool_take(pool);
}

void buffer_pool_give(struct buffer_pool *pool, struct buffer *buffer)
{
    if (buffer->capacity == 0)
        return;
    if (pool->count == POOLED_BUFFERS_MAX || pool->capacity + buffer->capacity > CAPACITY_MAX) {
        buffer_free(buffer);
        return;
    }
    pool->capacity += buffer->capacity;
    pool->buffers[pool->count++] = (struct buffer){buffer->data, 0, buffer->capacity};
    *buffer = (struct buffer){0};
}

void buffer_pool_free(struct buffer_pool *pool)
{
    while (pool->count > 0)
        buffer_free(&pool->buffers[--pool->count]);
    pool->capacity = 0;
}
