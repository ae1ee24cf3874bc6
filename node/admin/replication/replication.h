/* The commands and the INFO fields of replication. */
#pragma once

#include "node/admin/common/internal.h"

#define LINK_OPENING (CMD_ADMIN | CMD_NO_SCRIPT | CMD_NO_MULTI | CMD_STALE)

extern const struct command_family replication_commands, replication_waiting_commands,
    psync_commands, coordination_commands;

/* The host of the client's "host:port" or "[host]:port". */
struct slice replication_peer_host(const struct client *client);

/* Adds the commands, and the fields of INFO. */
void replication_add_to_admin(struct engine *engine, struct admin *admin);

/* Each appends `name:value` lines that end in CRLF. */
void replication_info(const struct engine *engine, struct buffer *text);
/* The sync_* fields of the Stats section. */
void replication_info_stats(const struct engine *engine, struct buffer *text);

/* The Coordination section. The context is the engine. */
void coordination_info(void *context, struct buffer *text);

size_t replication_backlog_bytes(const struct engine *engine);
/* What lagging replicas keep beyond the backlog, and the links' buffers. */
size_t replication_links_bytes(const struct engine *engine);

/* ROLE's reply. */
void replication_reply_role(const struct engine *engine, struct reply *reply);
