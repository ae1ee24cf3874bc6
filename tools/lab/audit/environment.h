#pragma once

#include "tools/lab/host/harness.h"

/* Puts the lab's addresses into this process's environment, for the command to inherit. */
void environment_export(const struct harness *harness, int primary_port);
