/* What the stream commands share. A helper that returns false has replied. */
#pragma once

#include "node/types/call/call.h"
#include "node/types/stream/storage/stream.h"

#define ERR_STREAM_ID "ERR Invalid stream ID specified as stream command argument"

enum {
    STREAM_ID_TEXT_MAX = 2 * NUMBER_TEXT_MAX
};

static inline bool is_symbol(struct slice text, char symbol)
{
    return text.len == 1 && text.data[0] == symbol;
}

/* "ms-sequence", or "ms" with the sequence given here. */
bool stream_id_parse(struct slice text, uint64_t sequence, struct stream_id *id);
struct slice stream_id_format(char room[STREAM_ID_TEXT_MAX], struct stream_id id);

bool call_stream_id(struct call *call, size_t position, struct stream_id *id);
/* Checks that the arguments from first to before end are ids; stream_id_at then reads them. */
bool call_stream_ids(struct call *call, size_t first, size_t end);
struct stream_id stream_id_at(const struct call *call, size_t position);
/* Also takes - and +. */
bool call_stream_bound(struct call *call, size_t position, struct stream_id *id);
/* An end of a range, which may also start with "(" to leave the id itself out. */
bool call_stream_start(struct call *call, size_t position, struct stream_id *id);
bool call_stream_end(struct call *call, size_t position, struct stream_id *id);
/* An integer, and this error for a negative one. */
bool call_stream_amount(struct call *call, size_t at, const char *error, int64_t *amount);

/* A key that holds a stream, and one of its groups. */
struct group_ref {
    struct key_ref key;
    const struct stream *stream;
    struct stream_group *group; /* NULL if it or the key is absent */
};

/* False only for a key of another type. */
bool call_find_group(struct call *call, struct slice key, struct slice name, struct group_ref *ref);
/* The same for arguments 1 and 2, which must name a group. */
bool call_require_key_and_group(struct call *call, struct group_ref *ref);
/* The same for a subcommand, whose arguments 2 and 3 must name a group. */
bool call_require_group(struct call *call, const char *error_without_key, struct group_ref *ref);
/* Adds the consumer if it is new, and notes that it was seen. */
struct stream_consumer *call_greet_consumer(struct call *call, struct group_ref *ref,
                                            struct slice name);

/* Never negative, though a restored time may lie anywhere. */
static inline int64_t call_ms_since(const struct call *call, int64_t time_ms)
{
    int64_t idle_ms;
    if (time_ms > call->store->now_ms)
        return 0;
    return __builtin_sub_overflow(call->store->now_ms, time_ms, &idle_ms) ? INT64_MAX : idle_ms;
}

void reply_stream_id(struct reply *reply, struct stream_id id);
void reply_stream_entry(struct reply *reply, const struct stream_entry *entry);
/* The id and the fields, without the array around them. */
void reply_stream_entry_parts(struct reply *reply, const struct stream_entry *entry);

struct stream_range {
    struct stream_id start;
    struct stream_id end;
    size_t limit;
    bool is_reversed;
};

/* COUNT's argument as a limit, where anything but a positive number is none. */
static inline size_t stream_limit(int64_t count)
{
    return count > 0 ? (size_t)count : SIZE_MAX;
}

/* An array of entries. */
void reply_stream_range(struct reply *reply, const struct stream *stream,
                        struct stream_range range);
