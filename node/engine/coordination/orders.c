#include "node/engine/coordination/orders.h"

#include "proto/memory.h"

enum {
    ANSWER_WAIT_MS = 5000
};

struct order {
    struct wait wait;
    struct engine *engine;
    LIST_ENTRY(order) in_orders;
    char forgotten[MEMBER_NAME_MAX + 1]; /* "" for a promotion */
};

static void end(struct order *order)
{
    LIST_REMOVE(order, in_orders);
    free(order);
}

static void on_cancel(struct wait *wait, struct client *client)
{
    struct order *order = CONTAINER_OF(wait, struct order, wait);
    (void)client;
    if (order->forgotten[0] == '\0')
        membership_cancel_promotion(order->engine->membership);
    end(order);
}

static void on_timeout(struct wait *wait, struct client *client)
{
    struct order *order = CONTAINER_OF(wait, struct order, wait);
    struct membership *membership = order->engine->membership;
    bool is_off = order->forgotten[0] == '\0' && membership_cancel_promotion(membership);
    struct slice trouble = buffer_slice(&membership->coordinator_trouble);
    reply_errorf(&client->reply, "ERR The coordinator does not answer, so %s%s%.*s",
                 is_off ? "nothing has changed" : "this may still take effect",
                 trouble.len > 0 ? ": " : "", SLICE_FORMAT(trouble));
    end(order);
}

static void begin(struct call *call, const char *refusal, struct slice forgotten)
{
    struct engine *engine = call->engine;
    if (refusal != NULL) {
        reply_errorf(call->reply, "ERR %s", refusal);
        return;
    }
    struct order *order = memory_allocate(sizeof *order);
    *order = (struct order){{.on_timeout = on_timeout, .on_cancel = on_cancel}, .engine = engine};
    slice_copy_to(order->forgotten, forgotten);
    LIST_INSERT_HEAD(&engine->coordination.orders, order, in_orders);
    wait_begin(call->client, &order->wait, engine->config->failover_after_ms + ANSWER_WAIT_MS);
}

void order_promotion(struct call *call)
{
    begin(call, membership_promote(call->engine->membership), SLICE(""));
}

void order_forgetting(struct call *call, struct slice name)
{
    begin(call, membership_forget(call->engine->membership, name), name);
}

/* Replies and returns true once the outcome is known. */
static bool answer(const struct order *order, struct reply *reply)
{
    const struct membership *membership = order->engine->membership;
    bool is_promotion = order->forgotten[0] == '\0';
    if (is_promotion ? membership->wants_promotion : membership->leader.forgotten[0] != '\0')
        return false;
    if (is_promotion ? membership->leads
                     : record_find_member(&membership->record, slice_of(order->forgotten)) == NULL)
        reply_ok(reply);
    else
        reply_error(reply, "ERR This node's role or data changed meanwhile. Try again");
    return true;
}

void orders_review(struct engine *engine)
{
    for (struct order *order = LIST_FIRST(&engine->coordination.orders), *next; order != NULL;
         order = next) {
        next = LIST_NEXT(order, in_orders);
        struct client *client = order->wait.client;
        size_t mark = client->reply.bytes.len;
        if (answer(order, &client->reply)) {
            wait_answered(client, mark);
            end(order);
        }
    }
}
