/* The conditions of CLIENT LIST and CLIENT KILL. */
#pragma once

#include "node/engine/state/engine.h"

/* All zeroes selects every client. It borrows the call's arguments. */
struct client_filter {
    struct buffer conditions;
    const struct client *spared;
};

/* From argument 2 on. False if it has replied with an error. */
bool client_filter_read(struct client_filter *filter, struct call *call);
void client_filter_add_id(struct client_filter *filter, const struct slice *id);
void client_filter_add_address(struct client_filter *filter, const struct slice *address);
void client_filter_free(struct client_filter *filter);

/* The one id that a client must have to be selected, or else 0. */
int64_t client_filter_only_id(const struct client_filter *filter);
bool client_filter_selects(const struct client_filter *filter, const struct client *client);
