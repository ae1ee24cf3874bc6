#include "node/admin/info/rates.h"

#include "node/engine/lifecycle.h"

struct rate_sample rates_sample(const struct engine *engine)
{
    return (struct rate_sample){engine->state.now_us, engine->clients.stats.commands,
                                engine->clients.stats.input_bytes,
                                engine->clients.stats.output_bytes};
}

void rates_restart(struct admin *admin)
{
    for (size_t i = 0; i < RATE_SAMPLES; i++)
        admin->samples[i] = rates_sample(admin->engine);
}

void admin_reset_stats(struct admin *admin)
{
    engine_reset_stats(admin->engine);
    rates_restart(admin);
    admin->peak_bytes = 0;
    admin->engine->persistence.snapshots.saver.success_count = 0;
    admin->engine->persistence.journal.rewriter.success_count = 0;
}
