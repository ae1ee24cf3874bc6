#include "node/engine/replies/confirmations.h"

#include "proto/memory.h"

struct client_writes *client_writes_of(struct confirmations *confirmations, struct client *client)
{
    if (client->writes == NULL) {
        client->writes = memory_allocate(sizeof *client->writes);
        *client->writes = (struct client_writes){.confirmations = confirmations, .client = client};
    }
    return client->writes;
}

uint64_t confirmations_awaited_offset(struct confirmations *confirmations, const struct call *call)
{
    const struct replication *replication = &confirmations->sync->replication;
    /* Earlier writes of the same transaction are not noted yet. */
    if (!call_may_wait(call) && replication->unsealed)
        return replication_offset(replication);
    return client_writes_of(confirmations, call->client)->written_offset;
}

void confirmations_forget(struct client *client)
{
    struct client_writes *writes = client->writes;
    if (writes == NULL)
        return;
    if (writes->held.len > 0)
        LIST_REMOVE(writes, in_holding);
    buffer_free(&writes->held);
    free(writes);
    client->writes = NULL;
}
