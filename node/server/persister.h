/* Drives persistence from the event loop. */
#pragma once

#include "node/persist/persistence.h"
#include "node/server/server.h"

struct persister {
    struct persistence persistence;
    struct server *server;
    struct server_module module;
    struct disk disk;
    ev_async wake;
    void (*on_loaded)(void *context);
    void *context;
    bool has_failed; /* to load */
    struct buffer *error;
};

/* After the replicator is created: a change goes to the replicas before its reply is released. */
void persister_init(struct persister *persister, struct server *server,
                    struct sync_clients *clients);
/* After persistence_open(): runs the server until it shuts down, or until loading fails. A small
 * file is loaded before the first client is heard, and a large one while the loop runs. */
bool persister_load_and_run(struct persister *persister, void (*on_loaded)(void *context),
                            void *context, struct buffer *error);
/* Before the replicator is destroyed. */
void persister_free(struct persister *persister);
