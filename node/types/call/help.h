/* The HELP subcommand, which any command with subcommands gets by ending its rows with HELP_ROW. */
#pragma once

#include "node/types/call/call.h"

/* Lists the syntax and summary of the sibling rows. */
void help_run(struct call *call);

// clang-format off
#define HELP_ROW {"help", help_run, 2, CMD_LOADING | CMD_STALE, .summary = "Lists the subcommands."}
// clang-format on
