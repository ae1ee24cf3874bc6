/* A node's event loop, and what hangs on it. */
#pragma once

#include "node/engine/state/engine.h"

#include <ev.h>

struct server {
    struct ev_loop *loop;
    struct engine *engine;
    struct config *config;
    const struct log *log;
    int64_t flush_at_work_us; /* when the engine's client_work_us reaches this, unless it is 0 */

    struct listeners *listeners;
    struct tls *tls;
    struct io_threads *io_threads;
    struct migrator *migrator;
    struct busy_notices *busy_notices; /* NULL until a member of the shard follows this node */
    struct shard_links *shard_links;
    struct etcd_client *etcd;
    struct request_batch *running_batch;
    struct client *busy_marker; /* if set, those before it in the attention list must wait */
    struct disk disk;

    ev_prepare end_of_turn;
    ev_timer wake;
    ev_async disk_wake;
    ev_idle stay_awake;
    ev_signal terminate;
    ev_signal interrupt;
    int64_t wake_at_us;
    int64_t next_upkeep_us;
    int64_t turn_ended_us;
    enum engine_phase running_phase;
};
