#include "node/persist/upkeep/recorder.h"

bool recorder_is_due(struct recorder *recorder, int64_t at_us)
{
    if (at_us > recorder->now_us && at_us < recorder->wake_at_us)
        recorder->wake_at_us = at_us;
    return at_us <= recorder->now_us;
}
