/* The texts by which a client makes itself known. They must fit in a line of CLIENT LIST. */
#pragma once

#include "node/engine/state/engine.h"

/* Replies with an error if it is not. The subject starts that error. */
bool call_is_label(struct call *call, struct slice text, struct slice subject);
bool call_is_client_name(struct call *call, struct slice text);
/* An empty text removes it. */
void label_replace(char **label, struct slice text);
