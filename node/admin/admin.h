/* The commands about a node and its connections: INFO, CONFIG, CLIENT, ACL and the like. */
#pragma once

#include "node/clients/hub.h"

struct replication;

/* What only the process around the hub can do. Each function is optional. */
struct admin_host {
    void *context;
    /* The flags are config.h's. The client waits, and gets a reply only if it fails. */
    void (*shut_down)(void *context, unsigned flags, struct client *client);
    /* False if no shutdown is in progress. */
    bool (*abort_shutdown)(void *context);
    /* The date by the primary's clock as of this command, for TIME. */
    int64_t (*date_us)(void *context);
};

/* Adds its commands to the hub. */
struct admin *admin_create(struct hub *hub, struct config *config, struct admin_host host);
void admin_destroy(struct admin *admin);
/* Applies the `rename-command` lines, once every family is there. */
bool admin_rename_commands(struct admin *admin, struct buffer *error);
/* Reads the `user` lines or the aclfile. Rules name commands, so every family must be there. */
bool admin_load_users(struct admin *admin, struct buffer *error);
/* Call about every 100 ms. */
void admin_tick(struct admin *admin);

/* Appends "name:value\r\n" lines to a section of INFO, which is named in lower case. */
typedef void info_fn(void *context, struct buffer *text);
void admin_add_info(struct admin *admin, const char *section, info_fn *write, void *context);

/* Memory outside the store and the clients. It counts in used_memory, and has a field of INFO. */
typedef size_t memory_fn(void *context);
void admin_add_memory(struct admin *admin, const char *field, memory_fn *measure, void *context);

/* Has CLIENT LIST and CLIENT KILL cover its links, and ends those of a user that is deleted. */
void admin_add_links(struct admin *admin, struct replication *replication);

/* For CONFIG RESETSTAT. */
typedef void reset_fn(void *context);
void admin_add_reset(struct admin *admin, reset_fn *reset, void *context);
