#include "replication/replacement.h"

#include "replication/internal.h"

void replication_note_replacement(struct replication *replication)
{
    primary_drop_replicas(replication, "a backup was restored");
    replication->unsealed = true;
    replication_note_client_write(replication);
    replication_seal(replication);
    change_log_reset(&replication->log, replication->log.end);
}
