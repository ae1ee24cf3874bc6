/* A full copy of the store, mixed into a feed that carries the live stream. A replica's link is
 * such a feed, and so is a file. */
#pragma once

#include "node/store/keyspace/walk.h"
#include "replication/replication.h"

struct copy;

/* The feed must just have been attached at the end of the log. */
struct copy *copy_open(struct replication *replication, struct store *store, struct feed *feed);
/* Seals the live batch and inserts one chunk, of about a frame's size or the given one if less.
 * Call it between commands, and when the feed has room. */
enum walk_status copy_step(struct copy *copy, size_t bytes_max);
/* Leaves the feed as it is. */
void copy_close(struct copy *copy);

/* After WALK_DONE, tells a file's reader that the copy is whole. */
void copy_insert_end(struct replication *replication, struct feed *feed);
