#include "node/sync/copy.h"

#include "proto/memory.h"

struct copy {
    struct replication *replication;
    struct feed *feed;
    struct walk *walk;
    struct batch_builder chunk;
};

struct copy *copy_open(struct replication *replication, struct store *store, struct feed *feed)
{
    struct copy *copy = memory_allocate(sizeof(*copy));
    *copy = (struct copy){.replication = replication, .feed = feed, .walk = walk_start(store)};
    return copy;
}

static void add_to_chunk(void *chunk, const struct change *change)
{
    batch_add(chunk, change);
}

enum walk_status copy_step(struct copy *copy, size_t bytes_max)
{
    size_t frame_bytes = copy->replication->frame_bytes;
    size_t bytes = bytes_max < frame_bytes ? bytes_max : frame_bytes;
    replication_seal(copy->replication);
    enum walk_status status = walk_step(copy->walk, bytes, add_to_chunk, &copy->chunk);
    if (!batch_is_empty(&copy->chunk))
        feed_insert_frame(copy->feed,
                          &(struct frame){FRAME_CHUNK, .changes.batch = batch_view(&copy->chunk)});
    batch_clear(&copy->chunk);
    return status;
}

void copy_close(struct copy *copy)
{
    walk_destroy(copy->walk);
    batch_free(&copy->chunk);
    free(copy);
}

void copy_insert_end(struct replication *replication, struct feed *feed)
{
    replication_seal(replication);
    struct mark end = {replication->log.end, .stamp = clock_stamp(&replication->clock)};
    feed_insert_frame(feed, &(struct frame){FRAME_COPY_END, .mark = end});
}
