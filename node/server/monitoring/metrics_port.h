/* The pages of metrics-port: /metrics, /ready and /primary. */
#pragma once

#include "node/server/state/server.h"

struct metrics_source {
    void *context;
    void (*collect)(void *context, struct buffer *figures);    /* on the main thread */
    void (*format)(struct slice figures, struct buffer *page); /* on the HTTP thread */
};

struct metrics_port *metrics_port_create(struct server *server, struct metrics_source source);
void metrics_port_destroy(struct metrics_port *port);
/* Listens where the configuration says, in place of where it did. */
bool metrics_port_open(struct metrics_port *port, struct buffer *error);
