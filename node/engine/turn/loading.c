#include "node/engine/turn/loading.h"

#include "node/engine/turn/flush.h"

enum {
    FIRST_SLICE_US = 50 * 1000,
    SLICE_US = 2000,
};

static void begin_serving(struct engine *engine)
{
    engine_read_time(engine);
    persistence_adopt_loaded(&engine->persistence);
    /* The clock of the files is the node's from here on. */
    engine_read_time(engine);
    persistence_start(&engine->persistence);
    engine_read_time(engine);
    engine_flush_to_files(engine);
    engine->phase = PHASE_SERVING;
}

static void load_for(struct engine *engine, int64_t slice_us)
{
    int64_t until_ns = engine_clock_ns(engine) + slice_us * 1000;
    enum load_status status;
    do
        status = persistence_load_step(&engine->persistence, &engine->load_error);
    while (status == LOAD_MORE && engine_clock_ns(engine) < until_ns);
    if (status == LOAD_DONE)
        begin_serving(engine);
    else if (status == LOAD_FAILED)
        engine->phase = PHASE_FAILED;
}

bool engine_open_files(struct engine *engine, struct buffer *error)
{
    engine_read_time(engine);
    bool is_open = persistence_open(&engine->persistence, error);
    engine_refresh(engine);
    return is_open;
}

void engine_start(struct engine *engine)
{
    load_for(engine, FIRST_SLICE_US);
}

void loading_work(struct engine *engine)
{
    if (engine->phase == PHASE_LOADING)
        load_for(engine, SLICE_US);
}
