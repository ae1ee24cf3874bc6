/* maxmemory-clients: when all clients together hold too much, the greediest are closed. */
#pragma once

#include "node/clients/client/client.h"

/* What all may hold, and what this one may. SIZE_MAX if there is no limit. */
size_t client_budget_total_bytes(const struct clients *clients);
size_t client_budget_bytes(const struct client *client);
/* Closes a client that holds, or was about to hold, so much. */
void client_budget_evict(struct client *client, size_t bytes);

/* Call when a client's output, transaction or interests have grown. It may close any client. */
void client_budget_note_growth(struct client *client);
/* Call once a turn. Requests grow only by what is read, so it seldom counts. */
void client_budget_note_input(struct clients *clients);
/* Counts every client afresh. */
void client_budget_review(struct clients *clients);
