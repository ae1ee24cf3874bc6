/* Runs a scenario and prints its timeline. */
#pragma once

#include "tools/lab/scenario/script.h"

/* Each part gets a fresh cluster, unless `running_lab` names the folder of one to use. */
bool run_script(const struct script *script, const struct options *options, const char *running_lab,
                struct failure *failure);
