#include "node/migration/retries.h"

#include "replication/clock.h"

#include <sys/param.h>

enum {
    DOUBLINGS_MAX = 6
};

static struct retry *find(struct retries *retries, const struct address *address)
{
    for (size_t i = 0; i < RETRIES_REPLICAS_MAX; i++) {
        struct retry *retry = &retries->replicas[i];
        if (retry->failure_count > 0 && address_equal(&retry->address, address))
            return retry;
    }
    return NULL;
}

/* One failure may be a cut link. */
static int64_t pause_us(const struct retry *retry)
{
    return retry->failure_count < 2 ? 0
                                    : US_PER_SECOND << MIN(retry->failure_count - 2, DOUBLINGS_MAX);
}

int64_t retries_note_failure(struct retries *retries, const struct address *address, int64_t now_us)
{
    struct retry *retry = find(retries, address);
    if (retry == NULL) {
        retry = &retries->replicas[0];
        for (size_t i = 1; i < RETRIES_REPLICAS_MAX; i++) {
            if (retries->replicas[i].failed_at_us < retry->failed_at_us)
                retry = &retries->replicas[i];
        }
        *retry = (struct retry){.address = *address};
    }
    retry->failure_count++;
    retry->failed_at_us = now_us;
    return pause_us(retry);
}

void retries_note_success(struct retries *retries, const struct address *address)
{
    struct retry *retry = find(retries, address);
    if (retry != NULL)
        *retry = (struct retry){0};
}

int64_t retries_next_at_us(struct retries *retries, const struct address *address)
{
    const struct retry *retry = find(retries, address);
    return retry != NULL ? retry->failed_at_us + pause_us(retry) : 0;
}
