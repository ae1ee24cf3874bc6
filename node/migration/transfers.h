/* Full syncs: gets each consumer an RDB file, and sends it at that consumer's pace. */
#pragma once

#include "node/migration/consumer.h"
#include "node/persist/rdb/rdb_file.h"

struct transfers {
    struct consumer_list *consumers;
    struct command_log *commands;
    struct rdb_maker *maker;
    const struct log *log;
};

void transfers_init(struct transfers *transfers, struct consumer_list *consumers,
                    struct command_log *commands, struct rdb_maker *maker, const struct log *log);
/* Does what is due for each consumer that waits or copies. The stream must be sealed. */
void transfers_serve(struct transfers *transfers);
/* Lets go of the consumer's file, if it has one. */
void transfers_leave(struct consumer *consumer);
