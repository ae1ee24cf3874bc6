#include "node/engine/moves/saving.h"

static bool restarts_from_snapshot(const struct engine *engine)
{
    return engine->config->save.count > 0 && !engine->persistence.journal.is_binding;
}

void saving_begin(struct saving *saving, struct engine *engine)
{
    const struct saver *saver = &engine->persistence.snapshots.saver;
    /* One that runs already may be of a part of the copy. */
    *saving = (struct saving){restarts_from_snapshot(engine) ? SAVING_RUNS : SAVING_DONE,
                              .success_count = saver->success_count + saver->is_running + 1};
}

void saving_review(struct saving *saving, struct engine *engine)
{
    struct snapshots *snapshots = &engine->persistence.snapshots;
    struct saver *saver = &snapshots->saver;
    if (saving->state != SAVING_RUNS)
        return;
    if (saver->success_count >= saving->success_count || !restarts_from_snapshot(engine)) {
        saving->state = SAVING_DONE;
    } else if (!saver_is_busy(saver) && saving->has_asked && saver->failures_in_a_row > 0) {
        saving->state = snapshots_stop_writes(snapshots) ? SAVING_FAILED : SAVING_DONE;
    } else if (!saver_is_busy(saver)) {
        saving->has_asked = saver->is_wanted = true;
        saver->recorder->disk->wake(saver->recorder->disk);
    }
}
