/* The frames of the replication stream, as plain structs. README.md describes the bytes, and
 * replication.proto the fields. */
#pragma once

#include "proto/batch.h"

enum {
    FRAME_VERSION = 1,
    FRAME_HEADER_BYTES = 16,
    FRAME_TERMS_MAX = 32,
    FRAME_UPSTREAM_MAX = 32,
    FRAME_HOST_MAX = 255,
};

/* The numbers are on wires and disks: add at the end only. */
enum frame_type {
    FRAME_LIVE,      /* changes: the only frames that move the offset */
    FRAME_CHUNK,     /* changes: part of a full copy */
    FRAME_COPY_END,  /* mark */
    FRAME_HEARTBEAT, /* mark */
    FRAME_HELLO,
    FRAME_WELCOME,
    FRAME_REFUSAL,
    FRAME_ACK,
    FRAME_PROBE,
    FRAME_STEP_DOWN, /* mark: the stamp is when the request lapses */
    FRAME_SERVED,    /* changes: their keys are a sample of those read on a replica */
    FRAME_QUESTION,
    FRAME_ANSWER, /* question */
    FRAME_FORWARDED,
    FRAME_TYPE_COUNT,
};

struct stamp {
    uint32_t epoch; /* 0 when there is no reading */
    int64_t time_us;
    int64_t date_offset_ms;
};

struct term {
    uint64_t id;
    uint64_t start_offset;
    uint64_t cluster_id;
    uint64_t epoch;
};

struct position {
    uint64_t term_id;
    uint64_t offset;
};

/* The terms of a stream, oldest first. */
struct history {
    struct term terms[FRAME_TERMS_MAX];
    size_t count;
    struct position written; /* the end of its last client write; term 0 if it has none */
};

struct changes {
    struct batch batch;
    uint64_t offset;
    bool continued;
    bool incidental;
    struct stamp stamp;
};

struct mark {
    uint64_t offset;
    struct stamp stamp;
    int64_t asked_us;
    bool serves;
};

struct clock_probe {
    int64_t asked_us;
    struct stamp stamp;
};

struct question {
    uint64_t number;
    struct stamp stamp; /* of an answer */
};

/* One id for each node of a chain, from the primary down. */
struct lineage {
    uint64_t ids[FRAME_UPSTREAM_MAX];
    size_t count;
};

struct offer {
    struct history history; /* empty for none */
    uint64_t offset;
};

struct candidacy {
    uint64_t epoch; /* 0 from a node that only follows */
    uint64_t primary_id;
    bool is_stranger;
};

struct hello {
    uint64_t node_id;
    struct history history; /* empty without a whole data set */
    uint64_t offset;
    char host[FRAME_HOST_MAX + 1];
    int port;
    int64_t asked_us;
    bool returning;
    uint64_t followed_id;
    bool take_over;
    bool force;
    bool followed_elsewhere;
    int64_t followed_ago_us;
    struct lineage sources;
    bool knows_time;
    struct offer offer;
    bool awaits_replicas;
    struct candidacy candidacy;
};

struct file_clock {
    int64_t time_us; /* 0 where there is none */
    int64_t wall_offset_us;
    int64_t date_offset_ms;
    int64_t followed_us;
};

struct welcome {
    struct history history;
    struct lineage upstream;
    bool full;
    uint64_t offset;
    struct clock_probe clock;
    int64_t term_age_us;
    struct lineage sources;
    bool knows_time;
    struct file_clock file_clock;
    bool takes_questions;
};

struct refusal {
    struct slice reason;
    bool transient;
};

struct grant {
    uint64_t epoch; /* 0 for none */
    int64_t asked_us;
    int64_t length_us;
};

struct ack {
    uint64_t offset;
    bool whole;
    int64_t lag_us;
    int64_t heartbeat_us;
    uint64_t synced_mark;
    struct grant grant;
    int priority;
    bool is_leaving;
};

struct forwarded {
    struct position position; /* the sender's */
    struct slice records;     /* see forwarded.h */
};

struct frame {
    enum frame_type type;
    union {
        struct changes changes;
        struct mark mark;
        struct clock_probe probe;
        struct hello hello;
        struct welcome welcome;
        struct refusal refusal;
        struct ack ack;
        struct question question;
        struct forwarded forwarded;
    };
};

bool frame_holds_changes(enum frame_type type);
/* Whether the host can stand in a Hello, and so in a line of INFO or of the log. */
bool frame_host_is_valid(struct slice host);

/* Appends the frame, all but its payload. The payload is returned and must be written next; it is
 * empty unless the frame holds changes or records. */
struct slice frame_encode_head(const struct frame *frame, struct buffer *out);
void frame_encode(const struct frame *frame, struct buffer *out);

/* Holds what a decoded frame points to, without allocating once it is warm. All zeroes is ready. */
struct frame_decoder {
    struct buffer arena;
    struct buffer overflow; /* of blocks that did not fit the arena */
    size_t wanted_bytes;
    const char *problem; /* why the last frame was bad, as a noun phrase */
};

enum frame_status {
    FRAME_OK,
    FRAME_INCOMPLETE,
    FRAME_BAD,
};

/* Decodes and verifies the frame that `bytes` starts with. It borrows from `bytes` and from the
 * decoder, until the decoder's next use. `*size` is the frame's length, which is known and verified
 * as soon as the header is whole. A batch still needs batch_check(). */
enum frame_status frame_decode(struct frame_decoder *decoder, struct slice bytes,
                               struct frame *frame, size_t *size);
void frame_decoder_free(struct frame_decoder *decoder);
