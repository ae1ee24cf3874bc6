#include "node/persist/recorder.h"

#include "node/persist/recording.h"

bool recorder_is_due(struct recorder *recorder, int64_t at_us)
{
    if (at_us > recorder->now_us && at_us < recorder->wake_at_us)
        recorder->wake_at_us = at_us;
    return at_us <= recorder->now_us;
}

void recorder_tick(struct recorder *recorder)
{
    for (struct recording *each = LIST_FIRST(&recorder->closing), *next; each; each = next) {
        next = LIST_NEXT(each, in_closing);
        if (!recording_carry_on_closing(each))
            continue;
        LIST_REMOVE(each, in_closing);
        recording_free(each);
    }
}
