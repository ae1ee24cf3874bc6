#include "node/sync/replay.h"

#include "node/store/keyspace/apply.h"

size_t replay_read_window(const struct store *store, struct batch_reader *reader,
                          struct change changes[PREFETCH_WINDOW])
{
    struct key_hint hints[PREFETCH_WINDOW];
    size_t count = batch_read(reader, changes, PREFETCH_WINDOW);
    for (size_t i = 0; i < count; i++)
        hints[i] = (struct key_hint){changes[i].database, changes[i].key, changes[i].member, 0};
    if (count > 0)
        store_prefetch(store, hints, count);
    return count;
}

bool replay_batch(struct store *store, const struct batch *batch)
{
    struct batch_reader reader = {.rest = *batch};
    struct change changes[PREFETCH_WINDOW];
    size_t count;
    while ((count = replay_read_window(store, &reader, changes)) > 0) {
        for (size_t i = 0; i < count; i++) {
            if (!store_apply(store, &changes[i]))
                return false;
        }
    }
    return true;
}

static bool apply_changes(void *store, const struct changes *changes)
{
    return replay_batch(store, &changes->batch);
}

static bool is_in_place(const struct replay *replay, const struct unit *unit)
{
    const struct frame *frame = &unit->frame;
    if (replay->history.count == 0)
        return frame->type == FRAME_WELCOME && frame->welcome.full;
    switch (frame->type) {
    case FRAME_WELCOME:
        return !frame->welcome.full && frame->welcome.offset == replay->offset;
    case FRAME_LIVE:
        return unit_offset(unit) == replay->offset;
    case FRAME_CHUNK:
        return !replay->whole;
    case FRAME_COPY_END:
        return !replay->whole && frame->mark.offset == replay->offset;
    default:
        return false;
    }
}

static struct stamp stamp_of(const struct frame *frame)
{
    if (frame->type == FRAME_WELCOME)
        return frame->welcome.clock.stamp;
    return frame->type == FRAME_COPY_END ? frame->mark.stamp : frame->changes.stamp;
}

static const char *take_unit(struct replay *replay, const struct unit *unit)
{
    const struct frame *frame = &unit->frame;
    if (!is_in_place(replay, unit))
        return "a frame that is out of place";
    if (stamp_of(frame).epoch != 0)
        replay->time_us = stamp_of(frame).time_us;
    if (frame->type == FRAME_WELCOME) {
        replay->history = frame->welcome.history;
        replay->offset = frame->welcome.offset;
    } else if (frame->type == FRAME_COPY_END) {
        replay->whole = true;
        replay->store->loading = false;
    } else if (!unit_visit(unit, apply_changes, replay->store)) {
        return "a change that does not fit the data";
    } else if (frame->type == FRAME_LIVE) {
        replay->offset += unit->bytes.len;
    }
    return NULL;
}

enum frame_status replay_stream(struct replay *replay, struct slice *bytes)
{
    replay->reader.database_count = replay->store->database_count;
    while (bytes->len > 0) {
        struct unit unit;
        enum frame_status status = unit_read(&replay->reader, *bytes, &unit);
        replay->problem = status == FRAME_OK ? take_unit(replay, &unit) : replay->reader.problem;
        if (replay->problem != NULL)
            return FRAME_BAD;
        if (status != FRAME_OK)
            return status;
        *bytes = slice_after(*bytes, unit.bytes.len);
    }
    return FRAME_OK;
}

void replay_free(struct replay *replay)
{
    unit_reader_free(&replay->reader);
}
