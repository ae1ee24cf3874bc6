#include "node/admin/info/rates.h"

#include "node/admin/common/info_text.h"
#include "node/engine/lifecycle.h"

struct rate_sample rates_sample(const struct engine *engine)
{
    return (struct rate_sample){engine->state.now_us,
                                engine->clients.stats.commands,
                                engine->clients.stats.input_bytes,
                                engine->clients.stats.output_bytes,
                                engine->sync.replication.stats.input_bytes,
                                engine->sync.replication.stats.output_bytes,
                                engine->turn_stats};
}

void rates_restart(struct admin *admin)
{
    for (size_t i = 0; i < RATE_SAMPLES; i++)
        admin->samples[i] = rates_sample(admin->engine);
}

static double growth(uint64_t earlier, uint64_t now)
{
    return now > earlier ? (double)(now - earlier) : 0;
}

void rates_write_info(void *context, struct buffer *text)
{
    const struct admin *admin = context;
    struct rate_sample old = admin->samples[admin->tick_count % RATE_SAMPLES];
    struct rate_sample now = rates_sample(admin->engine);
    double per_second = now.at_us > old.at_us ? 1e6 / (double)(now.at_us - old.at_us) : 0;
    double kbps = per_second / 1024;
    double turns = growth(old.turns.count, now.turns.count);
    info_count(text, "instantaneous_ops_per_sec",
               (uint64_t)(growth(old.commands, now.commands) * per_second));
    info_ratio(text, "instantaneous_input_kbps", growth(old.input_bytes, now.input_bytes) * kbps);
    info_ratio(text, "instantaneous_output_kbps",
               growth(old.output_bytes, now.output_bytes) * kbps);
    info_ratio(text, "instantaneous_input_repl_kbps",
               growth(old.replication_input_bytes, now.replication_input_bytes) * kbps);
    info_ratio(text, "instantaneous_output_repl_kbps",
               growth(old.replication_output_bytes, now.replication_output_bytes) * kbps);
    info_count(text, "instantaneous_eventloop_cycles_per_sec", (uint64_t)(turns * per_second));
    info_count(text, "instantaneous_eventloop_duration_usec",
               turns > 0 ? (uint64_t)(growth(old.turns.total_us, now.turns.total_us) / turns) : 0);
}

void admin_reset_stats(struct admin *admin)
{
    engine_reset_stats(admin->engine);
    rates_restart(admin);
    admin->peak_bytes = 0;
    admin->engine->persistence.recorder.slow_sync_count = 0;
    admin->engine->persistence.snapshots.saver.success_count = 0;
    admin->engine->persistence.journal.rewriter.success_count = 0;
}
