/* The stream that replicas of the Redis kind follow: a store's changes as commands, with an id and
 * offsets of its own. It describes the store whatever the node's role, until the data is replaced.
 */
#pragma once

#include "node/migration/probe.h"
#include "node/migration/translator.h"
#include "replication/change_log.h"

/* All zeroes is closed. It must not move while it is open. */
struct command_log {
    bool is_open;
    char id[REDIS_ID_LEN + 1];
    char placeholder[32];
    struct change_log log;
    struct translator translator;
    struct buffer marks;   /* pairs of an offset here and one in the node's own stream */
    uint64_t generation;   /* the store's, at the start */
    uint64_t reveal_count; /* likewise */
    int64_t date_offset_ms;
};

/* Starts at the offset of the node's own stream, which must be sealed. */
void command_log_open(struct command_log *commands, struct store *store,
                      struct replication *replication);
/* No feed may be attached. */
void command_log_close(struct command_log *commands);
/* NULL, or why the stream no longer fits the store. */
const char *command_log_fault(const struct command_log *commands);

/* With what is translated and not yet in the log. */
static inline uint64_t command_log_offset(const struct command_log *commands)
{
    return commands->log.end + translator_size(&commands->translator);
}

/* Moves what is translated to the log, also inside a unit. */
void command_log_flush(struct command_log *commands);
/* Ends the unit. The log then holds all that the node's own stream does up to this offset. */
void command_log_seal(struct command_log *commands, uint64_t own_offset);
/* Adds a command that is no change. The log must be sealed. */
void command_log_add(struct command_log *commands, const struct slice *words, size_t count);
/* How far in the node's own stream a reader at this offset has come at least. False if that is
 * before the start. */
bool command_log_own_offset(const struct command_log *commands, uint64_t offset,
                            uint64_t *own_offset);
size_t command_log_memory(const struct command_log *commands);
