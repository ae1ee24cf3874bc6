#include "node/admin/connections/links.h"

#include "node/admin/common/internal.h"
#include "node/clients/auth/acl.h"
#include "replication/replication.h"

#include <stdio.h>

struct link *admin_first_link(const struct admin *admin)
{
    return TAILQ_FIRST(&admin->engine->sync.replication.links);
}

bool link_make_stand_in(struct link_stand_in *stand_in, const struct link *link,
                        struct engine *engine)
{
    if (!link_is_replica(link) && !link_carries_stream(link))
        return false;
    *stand_in = (struct link_stand_in){.client = {
                                           .clients = &engine->clients,
                                           .link_flag = link_is_replica(link) ? 'S' : 'M',
                                           .id = link->client_id,
                                           .descriptor = -1,
                                           .created_at_us = link->created_at_us,
                                           .active_at_us = link->heard_at_us,
                                           .address = stand_in->address,
                                           .local_address = stand_in->local_address,
                                           .user = link->opened_by != NULL
                                                       ? (struct acl_user *)link->opened_by
                                                       : engine->acl->nobody,
                                       }};
    snprintf(stand_in->address, sizeof stand_in->address,
             strchr(link->address.host, ':') != NULL ? "[%s]:%d" : "%s:%d",
             ADDRESS_FORMAT(link->address));
    return true;
}

static void drop_links_of(void *context, const struct acl_user *user)
{
    const struct admin *admin = context;
    for (struct link *link = admin_first_link(admin); link != NULL;
         link = TAILQ_NEXT(link, in_replication)) {
        if (link->opened_by == user) {
            link->opened_by = NULL;
            link_drop(link, "its user was deleted");
        }
    }
    engine_refresh(admin->engine);
}

void admin_watch_links(struct admin *admin)
{
    admin->engine->acl->before_delete = drop_links_of;
    admin->engine->acl->before_delete_context = admin;
}
