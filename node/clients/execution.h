/* Runs an admitted command, and keeps the records of it. */
#pragma once

#include "node/clients/hub.h"

void execution_run(struct call *call);

/* What the calls of a hub with this configuration get as their host. */
struct call_host execution_host(const struct config *config);
