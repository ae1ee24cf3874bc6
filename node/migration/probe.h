/* Redis's stream has no time stamps, so a second connection asks for TIME and then INFO. The time
 * sets the clock. Once the offset in INFO is applied, the data holds all from before that time. */
#pragma once

#include "proto/request.h"
#include "replication/relay.h"

enum {
    REDIS_ID_LEN = 40,
    MARKS_MAX = 64,
};

/* A place in the stream of a Redis primary. */
struct redis_position {
    char id[REDIS_ID_LEN + 1];
    uint64_t offset;
};

struct redis_probe {
    struct request_parser parser;
    unsigned replies_left;
    int64_t asked_us;
    struct stamp stamp; /* of the last answer; an epoch of 0 before the first */
    uint32_t epoch_count;
    bool has_complained;

    struct mark marks[MARKS_MAX]; /* not yet reached, oldest first */
    size_t mark_count;
};

/* For a new connection. */
void redis_probe_open(struct redis_probe *probe);
void redis_probe_send(struct redis_probe *probe, struct link *link);
/* Returns how many bytes it took. Only offsets in the stream with that id count. */
size_t redis_probe_read(struct redis_probe *probe, struct link *link, struct slice bytes,
                        const char *id);
void redis_probe_note_applied(struct redis_probe *probe, struct replication *replication,
                              uint64_t offset);
void redis_probe_free(struct redis_probe *probe);

/* The line at the start of the bytes, without its CRLF. False while it is not whole. */
bool redis_line(struct slice bytes, struct slice *line);
