#include "node/tests/mirror.h"

#include "node/store/keyspace/apply.h"

#include <setjmp.h>
#include <stdlib.h>

#include <cmocka.h>

static void send_to_replica(void *replica, const struct change *change)
{
    assert_true(store_apply(replica, change));
}

static void drop_replica(struct mirror *mirror)
{
    if (mirror->replica == NULL)
        return;
    store_unobserve(mirror->primary, &mirror->observer);
    walk_destroy(mirror->walk);
    store_destroy(mirror->replica);
}

void mirror_open(struct mirror *mirror, uint64_t seed)
{
    *mirror = (struct mirror){.primary = store_create(1, seed)};
}

void mirror_close(struct mirror *mirror)
{
    drop_replica(mirror);
    store_destroy(mirror->primary);
}

void mirror_restart(struct mirror *mirror)
{
    drop_replica(mirror);
    mirror->replica = store_create(1, mirror->primary->seed + 1);
    mirror->replica->loading = true;
    mirror->replica->expiry_rule = EXPIRY_HIDE;
    mirror->walk = walk_start(mirror->primary);
    mirror->observer = (struct store_observer){send_to_replica, mirror->replica, NULL};
    store_observe(mirror->primary, &mirror->observer);
}

bool mirror_advance(struct mirror *mirror, size_t bytes)
{
    struct store *replica = mirror->replica;
    if (replica != NULL && replica->loading)
        replica->loading = walk_step(mirror->walk, bytes, send_to_replica, replica) == WALK_MORE;
    return replica != NULL && !replica->loading;
}

uint64_t model_seed_count(void)
{
    const char *wanted = getenv("MODEL_SEEDS");
    return wanted != NULL ? strtoull(wanted, NULL, 10) : 2;
}
