/* LAPSE.PEER: what a shard's primary takes from other nodes over ordinary connections. */
#pragma once

#include "node/types/call/command.h"

extern const struct command_family peer_commands;
