/* Applying a stream's changes, and sending a whole stream while it changes.
 *
 * A walk sends the entries, the producers, and then for each group the group, its consumers and
 * what is pending.
 * Edits of groups state results and never look at entries, so the receiver may get one twice, or
 * ahead of the walk. */
#include "node/store/heap/scratch.h"
#include "node/types/stream/storage/edit.h"

/* A move fills a store that has receivers of its own. They get plain additions, since a walk that
 * is sending them this very stream could not tell the two fillings apart. */
static void fill_observed(struct key_ref *ref, struct stream_edit edit, size_t field_count,
                          size_t names_size)
{
    struct stream *stream = stream_claim(ref);
    struct stream_counters counters = stream->counters;
    if (!stream_id_before(counters.last_id, edit.id)) {
        counters.last_id = stream_top_id(&stream->entries);
        stream_set_counters(ref, counters);
    }
    edit.kind = STREAM_ADD;
    stream_append(ref, &edit, field_count, names_size);
    stream->is_filling = true;
}

static bool apply_entry(struct key_ref *ref, const struct stream_edit *edit)
{
    const struct stream *stream = stream_of(ref->entry);
    size_t count;
    if (edit->text.len > STREAM_ENTRY_BYTES_MAX || !element_check_run(edit->text, &count) ||
        count % 2 != 0)
        return false;
    bool is_fill = edit->kind == STREAM_FILL;
    struct stream_id floor = is_fill ? stream_top_id(&stream->entries) : stream->counters.last_id;
    if ((stream->is_filling && !is_fill) || !stream_id_before(floor, edit->id))
        return ref->store->loading;
    struct element_run run = {edit->text.data, edit->text.len, count};
    size_t names_size = element_seek(run, (struct element_place){0}, count / 2);
    if (is_fill && ref->store->loading && ref->store->observers != NULL)
        fill_observed(ref, *edit, count / 2, names_size);
    else
        stream_append(ref, edit, count / 2, names_size);
    return true;
}

static bool apply_counters(struct key_ref *ref, const struct stream_edit *edit)
{
    if (stream_id_before(edit->id, stream_top_id(&stream_of(ref->entry)->entries)))
        return ref->store->loading;
    stream_set_counters(ref, (struct stream_counters){
                                 edit->id, {edit->numbers[1], edit->numbers[2]}, edit->numbers[0]});
    if (edit->kind == STREAM_FILLED)
        stream_claim(ref)->is_filling = false;
    return true;
}

static bool apply_trim_edit(struct key_ref *ref, const struct stream_edit *edit)
{
    const struct stream_entries *entries = &stream_of(ref->entry)->entries;
    struct stream_id kept = edit->id;
    size_t count =
        stream_id_increment(&kept) ? stream_count_before(entries, kept, SIZE_MAX) : entries->count;
    stream_trim(ref, count, edit->event);
    return count > 0 || ref->store->loading;
}

static bool apply_to_consumer(struct key_ref *ref, struct stream_group *group,
                              const struct stream_edit *edit)
{
    struct stream_consumer *consumer = stream_find_consumer(group, edit->text);
    if (consumer == NULL && !ref->store->loading)
        return false;
    /* Ahead of the walk, lest an entry stay with its former owner. */
    if (consumer == NULL)
        consumer = stream_put_consumer(ref, group, edit->text, 0, STREAM_NEVER_ACTIVE);
    int64_t first = (int64_t)edit->numbers[0];
    if (edit->kind == STREAM_DROP_CONSUMER)
        stream_drop_consumer(ref, group, consumer);
    else if (edit->kind == STREAM_PENDING)
        stream_put_pending(
            ref, group,
            (struct stream_pending){edit->id, consumer, first, .delivery_count = edit->numbers[1]});
    else
        stream_deliver(
            ref, group,
            &(struct stream_delivery){
                {edit->id, first}, consumer, (int64_t)edit->numbers[1], edit->numbers[2] != 0});
    return true;
}

static bool apply_to_group(struct key_ref *ref, const struct stream_edit *edit)
{
    struct stream_group *group = stream_find_group(stream_of(ref->entry), edit->group);
    if (group == NULL)
        return ref->store->loading;
    switch (edit->kind) {
    case STREAM_DROP_GROUP:
        return stream_drop_group(ref, edit->group);
    case STREAM_ACKNOWLEDGE:
        return stream_acknowledge(ref, group, edit->id) || ref->store->loading;
    case STREAM_RELEASE:
        stream_put_pending(ref, group,
                           (struct stream_pending){edit->id, NULL, STREAM_RELEASED_MS,
                                                   .delivery_count = edit->numbers[1]});
        return true;
    case STREAM_CONSUMER:
        stream_put_consumer(ref, group, edit->text, (int64_t)edit->numbers[0],
                            (int64_t)edit->numbers[1]);
        return true;
    default:
        return apply_to_consumer(ref, group, edit);
    }
}

static bool apply_idempotence(struct key_ref *ref, const struct stream_edit *edit)
{
    struct stream_idempotence state = {edit->numbers[0], edit->numbers[1], edit->id.ms,
                                       edit->id.sequence};
    if (stream_settings_are_valid(state))
        stream_set_idempotence(ref, state);
    return stream_settings_are_valid(state);
}

bool stream_apply(struct key_ref *ref, const struct change *change)
{
    struct stream_edit edit;
    if (!stream_edit_read(change, &edit))
        return false;
    switch (edit.kind) {
    case STREAM_ADD:
    case STREAM_FILL:
        return apply_entry(ref, &edit);
    case STREAM_COUNTERS:
    case STREAM_FILLED:
        return apply_counters(ref, &edit);
    case STREAM_TRIM:
        return apply_trim_edit(ref, &edit);
    case STREAM_DELETE:
        return stream_delete(ref, edit.id) || ref->store->loading;
    case STREAM_GROUP:
        stream_put_group(ref, edit.group,
                         (struct stream_position){edit.id, (int64_t)edit.numbers[0]});
        return true;
    case STREAM_IDEMPOTENCE:
        return apply_idempotence(ref, &edit);
    case STREAM_REMEMBER:
        if (edit.text.len > 0)
            stream_put_record(ref, &edit);
        return edit.text.len > 0;
    case STREAM_FORGET:
        return stream_forget(ref, edit.group, edit.numbers[0]) || ref->store->loading;
    default:
        return apply_to_group(ref, &edit);
    }
}

enum phase {
    SENDING_ENTRIES,
    SENDING_PRODUCERS,
    SENDING_GROUP,
    SENDING_CONSUMERS,
    SENDING_PENDING,
    SENDING_RELEASED,
};

/* What a value_cursor holds. Each field names the next thing to send. */
struct progress {
    enum phase phase;
    uint32_t group;    /* ranks */
    uint64_t consumer; /* or a producer, or the turn of a released entry */
    struct stream_id id;
};

_Static_assert(sizeof(struct progress) <= sizeof(struct value_cursor), "it must fit");

static void send_entry(struct walk_sink *sink, const struct stream_entry *entry)
{
    struct slice values = {entry->values, stream_entry_values_size(entry)};
    struct scratch scratch;
    char *text = scratch_open(&scratch, entry->names.len + values.len);
    slice_copy_to(slice_copy_to(text, entry->names), values);
    stream_edit_send(sink, &(struct stream_edit){STREAM_FILL, .id = entry->id,
                                                 .text = {text, entry->names.len + values.len}});
    scratch_close(&scratch);
}

static void send_entries(const struct stream *stream, struct progress *next, struct walk_sink *sink)
{
    struct stream_iterator iterator = stream_seek(&stream->entries, next->id);
    struct stream_entry entry;
    for (bool is_first = true; stream_next(&iterator, &entry); is_first = false) {
        next->id = entry.id;
        if (sink->bytes_left <= 0 && !is_first)
            return;
        send_entry(sink, &entry);
    }
    struct stream_edit edit = stream_edit_counters(stream->counters);
    edit.kind = STREAM_FILLED;
    stream_edit_send(sink, &edit);
    next->phase = stream->producers != NULL ? SENDING_PRODUCERS : SENDING_GROUP;
    if (stream->producers != NULL) {
        edit = stream_edit_idempotence(stream->producers->state);
        stream_edit_send(sink, &edit);
    }
}

/* Each goes whole, and replaces what live changes have given the receiver of it. */
static void send_producers(const struct stream_producers *producers, struct progress *next,
                           struct walk_sink *sink)
{
    struct ordered_place place = ordered_skip(&producers->by_name, next->consumer);
    for (const struct stream_producer *each;
         (each = stream_next_producer(producers, &place)) != NULL;) {
        stream_edit_send(sink, &(struct stream_edit){STREAM_FORGET, .group = each->name});
        for (size_t i = 0; i < each->records.count; i++) {
            const struct stream_record *record = deque_at(&each->records, i);
            stream_edit_send(sink,
                             &(struct stream_edit){STREAM_REMEMBER, .id = record->id,
                                                   .numbers = {producers->state.added_count},
                                                   .group = each->name, .text = record->name});
        }
        next->consumer++;
        if (sink->bytes_left <= 0)
            return;
    }
    next->phase = SENDING_GROUP;
}

static void send_consumers(const struct stream_group *group, struct progress *next,
                           struct walk_sink *sink)
{
    struct ordered_place place = ordered_skip(&group->consumers, next->consumer);
    for (const struct stream_consumer *each;
         (each = stream_next_consumer(group, &place)) != NULL;) {
        struct stream_edit edit = stream_edit_consumer(group, each);
        stream_edit_send(sink, &edit);
        next->consumer++;
        if (sink->bytes_left <= 0)
            return;
    }
    next->phase = SENDING_PENDING;
}

static void send_pending(const struct stream_group *group, struct progress *next,
                         struct walk_sink *sink)
{
    struct ordered_place place = stream_seek_pending(group, NULL, next->id);
    const struct stream_pending *each;
    for (bool is_first = true; (each = ordered_next(&group->pending, &place)) != NULL;
         is_first = false) {
        next->id = each->id;
        if (sink->bytes_left <= 0 && !is_first)
            return;
        struct stream_edit edit = stream_edit_pending(group, each);
        if (each->consumer != NULL)
            stream_edit_send(sink, &edit);
    }
    next->phase = SENDING_RELEASED;
    next->consumer = 0;
}

/* In the order of their release, which the receiver keeps. */
static void send_released(const struct stream_group *group, struct progress *next,
                          struct walk_sink *sink)
{
    struct ordered_place place = stream_seek_released(group, next->consumer);
    for (const struct stream_age *age; (age = ordered_next(&group->by_age, &place)) != NULL &&
                                       age->delivered_ms == STREAM_RELEASED_MS;) {
        struct stream_edit edit = stream_edit_pending(group, stream_find_pending(group, age->id));
        stream_edit_send(sink, &edit);
        next->consumer = age->turn + 1;
        if (sink->bytes_left <= 0)
            return;
    }
    next->phase = SENDING_GROUP;
    next->group++;
}

static bool is_done(const struct stream *stream, const struct progress *next)
{
    return next->phase >= SENDING_GROUP && next->group >= stream->groups.count;
}

static void send_more(const struct stream *stream, struct progress *next, struct walk_sink *sink)
{
    if (next->phase == SENDING_ENTRIES) {
        send_entries(stream, next, sink);
        return;
    }
    if (next->phase == SENDING_PRODUCERS) {
        send_producers(stream_producers_of(stream), next, sink);
        return;
    }
    const struct stream_group *group = stream_group_at(stream, next->group);
    if (next->phase == SENDING_GROUP) {
        struct stream_edit edit = stream_edit_group(group, next->group, false);
        stream_edit_send(sink, &edit);
        *next = (struct progress){SENDING_CONSUMERS, .group = next->group};
    } else if (next->phase == SENDING_RELEASED) {
        send_released(group, next, sink);
    } else {
        (next->phase == SENDING_CONSUMERS ? send_consumers : send_pending)(group, next, sink);
    }
}

bool stream_walk(const struct entry *entry, struct value_cursor *cursor, struct walk_sink *sink)
{
    const struct stream *stream = stream_of(entry);
    struct progress next;
    memcpy(&next, cursor, sizeof next);
    for (int64_t bytes_before = sink->bytes_left;
         !is_done(stream, &next) && (sink->bytes_left > 0 || sink->bytes_left == bytes_before);)
        send_more(stream, &next, sink);
    memcpy(cursor, &next, sizeof next);
    return is_done(stream, &next);
}

static void follow_groups(struct progress *next, const struct stream_edit *edit)
{
    uint64_t rank = edit->numbers[1];
    if (edit->kind == STREAM_GROUP && edit->numbers[2] != 0 && rank <= next->group)
        next->group++;
    else if (edit->kind == STREAM_DROP_GROUP && rank < next->group)
        next->group--;
    else if (edit->kind == STREAM_DROP_GROUP && rank == next->group)
        next->phase = SENDING_GROUP;
    else if (edit->kind == STREAM_DROP_CONSUMER && next->consumer > 0)
        next->consumer--; /* at worst, one is sent twice */
}

void stream_follow(struct value_cursor *cursor, const struct change *change)
{
    struct progress next;
    struct stream_edit edit;
    if (!stream_edit_read(change, &edit))
        return;
    memcpy(&next, cursor, sizeof next);
    if (next.phase >= SENDING_GROUP)
        follow_groups(&next, &edit);
    else if (next.phase == SENDING_PRODUCERS)
        next.consumer -= edit.kind == STREAM_FORGET && edit.numbers[0] == 0 && next.consumer > 0;
    else if (edit.kind == STREAM_ADD && stream_id_before(edit.id, next.id))
        next.id = edit.id; /* XSETID has gone back */
    memcpy(cursor, &next, sizeof next);
}
