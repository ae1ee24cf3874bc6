/* The server as the engine's host: real clocks, sockets and files. */
#pragma once

#include "node/server/state/server.h"

struct engine_host server_host(struct server *server);
