/* A row of the command table as COMMAND INFO and COMMAND DOCS give it. */
#pragma once

#include "node/types/call/command.h"
#include "proto/reply.h"

void command_reply_info(struct reply *reply, const struct served_command *command);
void command_reply_key_flags(struct reply *reply, enum key_access access);
/* The name, and then the map. */
void command_reply_docs(struct reply *reply, const struct served_command *command);
