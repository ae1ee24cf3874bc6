/* A replication link is no client of the engine, but operators expect to find it among the clients.
 */
#pragma once

#include "node/admin/common/internal.h"
#include "replication/link.h"

struct link_stand_in {
    struct client client;
    char address[FRAME_HOST_MAX + sizeof "[]:65535"]; /* where the other node listens */
    char local_address[1];
};

/* Ends the links of a user that is deleted. */
void admin_watch_links(struct admin *admin);
/* NULL if there is none. */
struct link *admin_first_link(const struct admin *admin);
/* False for a link that carries no stream. */
bool link_make_stand_in(struct link_stand_in *stand_in, const struct link *link,
                        struct engine *engine);
