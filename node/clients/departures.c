#include "node/clients/departures.h"

#include "node/clients/transaction.h"

#include <stdlib.h>

static const unsigned CHANGING_FLAGS = CMD_WRITE | CMD_MAY_REPLICATE;

int departing_key_compare(const void *a, const void *b)
{
    return slice_compare(((const struct departing_key *)a)->name,
                         ((const struct departing_key *)b)->name);
}

static struct departing_key *find(const struct departures *departures, unsigned database,
                                  struct slice name)
{
    const struct departure *departure;
    TAILQ_FOREACH (departure, &departures->list, link) {
        struct departing_key *key =
            bsearch(&(struct departing_key){.name = name}, departure->keys, departure->key_count,
                    sizeof *key, departing_key_compare);
        if (key != NULL && departure->database == database)
            return key;
    }
    return NULL;
}

struct search {
    const struct departures *departures;
    unsigned database;
    bool has_found;
};

static void look_for_key(void *context, struct slice key)
{
    struct search *search = context;
    search->has_found |= find(search->departures, search->database, key) != NULL;
}

static enum verdict admit(void *context, struct call *call, unsigned flags)
{
    (void)flags;
    struct search search = {context, call->database, false};
    transaction_each_key(call, look_for_key, &search);
    return search.has_found ? VERDICT_PARK : VERDICT_RUN;
}

static void note_swap(const struct departures *departures, const struct change *swap)
{
    const struct departure *departure;
    TAILQ_FOREACH (departure, &departures->list, link) {
        if (departure->database != swap->database && departure->database != swap->detail)
            continue;
        for (size_t i = 0; i < departure->key_count; i++)
            departure->keys[i].has_changed = true;
    }
}

/* Fields that expire here do so in the copy too. */
static bool is_expiry(const struct hub *hub, const struct change *change)
{
    return change->kind == CHANGE_REMOVE &&
           (hub->current == NULL || (hub->current->last_command->flags & CMD_READ) != 0);
}

static void note_change(void *context, const struct change *change)
{
    const struct departures *departures = context;
    struct departing_key *key = NULL;
    if (change->kind == CHANGE_SWAP)
        note_swap(departures, change);
    else if (change->kind == CHANGE_RENAME || change->kind == CHANGE_COPY)
        key = find(departures, (unsigned)change->detail, change->member);
    else if (change->kind < CHANGE_EVENT && !is_expiry(departures->hub, change))
        key = find(departures, change->database, change->key);
    if (key != NULL)
        key->has_changed = true;
}

void departures_init(struct departures *departures, struct hub *hub)
{
    *departures = (struct departures){
        .hub = hub,
        .gate = {.context = departures, .admit = admit},
        .observer = {.on_change = note_change, .context = departures},
    };
    TAILQ_INIT(&departures->list);
    hub_add_gate(hub, &departures->gate);
}

void departures_add(struct departures *departures, struct departure *departure)
{
    if (TAILQ_EMPTY(&departures->list))
        store_observe(departures->hub->store, &departures->observer);
    departures->gate.concerns = CHANGING_FLAGS;
    TAILQ_INSERT_TAIL(&departures->list, departure, link);
}

void departures_remove(struct departures *departures, struct departure *departure)
{
    TAILQ_REMOVE(&departures->list, departure, link);
    if (TAILQ_EMPTY(&departures->list)) {
        store_unobserve(departures->hub->store, &departures->observer);
        departures->gate.concerns = 0;
    }
    hub_unpark(departures->hub);
}
