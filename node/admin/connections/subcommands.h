/* The handlers of CLIENT that have files of their own. */
#pragma once

#include "node/engine/state/engine.h"

void cmd_client_list(struct call *call);
void cmd_client_kill(struct call *call);

void cmd_client_tracking(struct call *call);
void cmd_client_caching(struct call *call);
void cmd_client_getredir(struct call *call);
void cmd_client_trackinginfo(struct call *call);
