/* Full syncs: gets each consumer an RDB file, and sends it at that consumer's pace. */
#pragma once

#include "node/migration/consumer.h"
#include "node/migration/retries.h"
#include "node/persist/rdb/rdb_file.h"

struct transfers {
    struct consumer_list *consumers;
    struct command_log *commands;
    struct rdb_maker *maker;
    const struct log *log;
    struct retries retries;
};

void transfers_init(struct transfers *transfers, struct consumer_list *consumers,
                    struct command_log *commands, struct rdb_maker *maker, const struct log *log);
/* Does what is due for each consumer that waits or copies. The stream must be sealed. */
void transfers_serve(struct transfers *transfers);
/* For a consumer that is lost: lets go of its file, and notes how its full sync went. */
void transfers_leave(struct transfers *transfers, struct consumer *consumer);
