/* Opens non-blocking listening sockets. */
#pragma once

#include "node/config/config.h"

#include <sys/socket.h>

struct listening {
    int descriptors[CONFIG_LIST_MAX];
    size_t count;
};

/* The descriptor, or -1 with the cause in errno. */
int listening_open_at(const struct config *config, const struct sockaddr *address, socklen_t len);
/* At each address of `bind`, or at none: if the port is 0, or one fails. `directive` set the port.
 */
bool listening_open(struct listening *sockets, const struct config *config, const char *directive,
                    int port, struct buffer *error);
void listening_close(struct listening *sockets);
/* Whether accept failed for want of something. The socket stays readable then, and would spin a
 * loop. */
bool listening_is_starved(int cause);
