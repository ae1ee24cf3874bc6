/* The commands about a node and its connections: INFO, CONFIG, CLIENT, ACL and the like. */
#pragma once

#include "node/engine/state/engine.h"

/* Adds its commands to the engine. */
struct admin *admin_create(struct engine *engine);
void admin_destroy(struct admin *admin);
/* Applies the `rename-command` lines, once every family is there. */
bool admin_rename_commands(struct admin *admin, struct buffer *error);
/* Reads the `user` lines or the aclfile. Rules name commands, so every family must be there. */
bool admin_load_users(struct admin *admin, struct buffer *error);
/* Call once a turn. */
void admin_tick(struct admin *admin);

/* Appends "name:value\r\n" lines to a section of INFO, which is named in lower case. */
typedef void info_fn(void *context, struct buffer *text);
void admin_add_info(struct admin *admin, const char *section, info_fn *write, void *context);

/* Memory outside the store and the clients. It counts in used_memory, and has a field of INFO. */
typedef size_t memory_fn(void *context);
void admin_add_memory(struct admin *admin, const char *field, memory_fn *measure, void *context);
