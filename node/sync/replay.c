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
    if (replay->state.history.count == 0)
        return frame->type == FRAME_WELCOME && frame->welcome.full;
    switch (frame->type) {
    case FRAME_WELCOME:
        return !frame->welcome.full && frame->welcome.offset == replay->state.offset;
    case FRAME_LIVE:
        return unit_offset(unit) == replay->state.offset;
    case FRAME_CHUNK:
        return !replay->whole;
    case FRAME_COPY_END:
        return !replay->whole && frame->mark.offset == replay->state.offset;
    default:
        return false;
    }
}

struct stored_state replay_state_of(const struct welcome *welcome)
{
    bool is_complete = welcome->file_clock.time_us != 0;
    struct stored_state state = {welcome->history, welcome->offset, welcome->file_clock,
                                 is_complete, welcome->sources};
    if (!is_complete)
        state.clock.time_us = state.clock.followed_us = welcome->clock.stamp.time_us;
    return state;
}

static void take_welcome(struct stored_state *state, const struct welcome *welcome)
{
    struct stored_state before = *state;
    *state = replay_state_of(welcome);
    /* It goes before the frames that it speaks of, and those may be torn off. */
    if (!welcome->full)
        state->history.written = before.history.written;
    if (state->clock.time_us == 0)
        state->clock = before.clock;
}

static void take_stamp(struct stored_state *state, struct stamp stamp)
{
    if (stamp.epoch == 0 || stamp.time_us < state->clock.time_us)
        return;
    state->clock.time_us = state->clock.followed_us = stamp.time_us;
    state->clock.date_offset_ms = stamp.date_offset_ms;
}

static const char *take_unit(struct replay *replay, const struct unit *unit)
{
    const struct frame *frame = &unit->frame;
    struct stored_state *state = &replay->state;
    if (!is_in_place(replay, unit))
        return "a frame that is out of place";
    if (frame->type == FRAME_WELCOME) {
        take_welcome(state, &frame->welcome);
    } else if (frame->type == FRAME_COPY_END) {
        take_stamp(state, frame->mark.stamp);
        replay->whole = true;
        replay->store->loading = false;
    } else if (!unit_visit(unit, apply_changes, replay->store)) {
        return "a change that does not fit the data";
    } else if (frame->type == FRAME_LIVE) {
        take_stamp(state, frame->changes.stamp);
        state->offset += unit->bytes.len;
        if (!frame->changes.incidental)
            history_note_write(&state->history, state->offset);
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
