#include "node/engine/moves/assignment.h"

#include "node/engine/cluster/state.h"
#include "proto/memory.h"

enum {
    PATIENCE_MS = 10 * 1000
};

struct assignment {
    struct wait wait;
    LIST_ENTRY(assignment) in_waiting;
    struct engine *engine;
    struct slot_set slots;
};

static void forget(struct wait *wait, struct client *client)
{
    (void)client;
    struct assignment *assignment = CONTAINER_OF(wait, struct assignment, wait);
    LIST_REMOVE(assignment, in_waiting);
    free(assignment);
}

static void on_timeout(struct wait *wait, struct client *client)
{
    struct slice trouble = records_trouble(CONTAINER_OF(wait, struct assignment, wait)->engine);
    reply_errorf(&client->reply, "TIMEOUT The slots are not assigned yet, and may still be%s%.*s",
                 trouble.len > 0 ? ": " : "", SLICE_FORMAT(trouble));
    forget(wait, client);
}

void assignments_add(struct assignments *assignments, struct client *client,
                     const struct slot_set *slots)
{
    struct assignment *assignment = memory_allocate(sizeof *assignment);
    *assignment = (struct assignment){.wait = {.on_timeout = on_timeout, .on_cancel = forget},
                                      .engine = assignments->engine,
                                      .slots = *slots};
    LIST_INSERT_HEAD(&assignments->waiting, assignment, in_waiting);
    wait_begin(client, &assignment->wait, PATIENCE_MS);
}

/* False if there is no answer yet. */
static bool answer(const struct assignment *assignment, struct reply *reply)
{
    struct engine *engine = assignment->engine;
    if (!records_name_this_node(engine)) {
        reply_error(reply, "UNCONFIRMED This node is no longer the primary. See CLUSTER SLOTS");
        return true;
    }
    struct slot_set missing = assignment->slots;
    slot_set_remove(&missing, &engine->cluster->served);
    if (slot_set_is_empty(&missing)) {
        reply_ok(reply);
        return true;
    }
    if (records_are_behind(engine))
        return false;
    const struct directory_entry *owner = membership_take_slots(engine->membership, &missing);
    if (owner == NULL)
        return false;
    struct slot_range taken;
    slot_set_intersect(&missing, &owner->record.slots);
    slot_set_next_range(&missing, 0, &taken);
    reply_errorf(reply, "ERR Slot %u is already owned by shard '%s'", taken.first, owner->name);
    return true;
}

void assignments_review(struct assignments *assignments)
{
    for (struct assignment *each = LIST_FIRST(&assignments->waiting), *next; each != NULL;
         each = next) {
        next = LIST_NEXT(each, in_waiting);
        struct client *client = each->wait.client;
        size_t mark = client->reply.bytes.len;
        if (!answer(each, &client->reply))
            continue;
        wait_answered(client, mark);
        forget(&each->wait, client);
    }
}
