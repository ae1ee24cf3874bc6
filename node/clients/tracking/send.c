#include "node/clients/tracking/send.h"

#include "node/clients/client/output.h"

void tracking_send(struct client *client, const struct slice *keys, size_t count)
{
    const struct client_tracking *own = client->tracking;
    bool redirected = own->options.redirect_id != NO_CLIENT;
    if (redirected && own->redirect == NULL) {
        struct reply *push = client->reply.resp3 ? client_push(client) : NULL;
        if (push != NULL) {
            reply_push(push, 2);
            reply_text(push, "tracking-redir-broken");
            reply_integer(push, (int64_t)own->options.redirect_id);
            client_pushed(client);
        }
        return;
    }
    struct client *target = redirected ? own->redirect : client;
    if (!target->reply.resp3 && !(redirected && client_is_subscribed(target)))
        return;
    struct reply *push = client_push(target);
    if (push == NULL)
        return;
    reply_push(push, target->reply.resp3 ? 2 : 3);
    if (!target->reply.resp3)
        reply_text(push, "message");
    reply_text(push, target->reply.resp3 ? "invalidate" : "__redis__:invalidate");
    if (keys != NULL)
        reply_bulks(push, keys, count);
    else
        reply_null(push);
    client_pushed(target);
}
