/* Clients as an operator sees them. */
#pragma once

#include "node/clients/client/client.h"
#include "node/types/call/call.h"

/* Appends its line of CLIENT LIST, without a line end. */
void client_describe(const struct client *client, struct buffer *text);
/* Only the letters of its flags. */
void client_describe_flags(const struct client *client, struct buffer *text);
