/* The records in the payload of a FRAME_FORWARDED. README.md describes the bytes. */
#pragma once

#include "proto/buffer.h"

/* The numbers are on the wire: add at the end only. */
enum record_kind {
    /* Towards the primary. */
    RECORD_LOGIN, /* opens the session, or changes its user */
    RECORD_REQUESTS,
    RECORD_RECALL, /* asks for RECORD_RETURNED */
    RECORD_CLOSE,

    /* Towards the replica. All but the first end the session, and tell of its open requests. */
    RECORD_REPLIES,
    RECORD_RETURNED, /* they have not run, and may be sent again */
    RECORD_REFUSED,  /* they have not run, and the body is their error */
    RECORD_KILLED,   /* they may have run */
    RECORD_KIND_COUNT,
};

enum record_flag {
    RECORD_RESP3 = 1 << 0,
    RECORD_NO_TOUCH = 1 << 1,
    RECORD_WATCHES = 1 << 2, /* without it, the session first forgets its watched keys */
    RECORD_WATCH_BROKEN = 1 << 3,
    RECORD_OPENS = 1 << 4, /* on the first login of a session */
};

/* The words in the body of a login, which has the form of a request. */
enum login_word {
    LOGIN_ADDRESS,
    LOGIN_USER,
    LOGIN_PASSWORD,
    LOGIN_WORDS
};

#define RECORD_BODY_MAX ((size_t)3 << 30)

/* Slots are numbered densely, and the serial tells a slot's sessions apart. */
struct session_id {
    uint32_t slot;
    uint32_t serial;
};

struct record {
    enum record_kind kind;
    struct session_id session;
    unsigned flags;
    unsigned database;
    struct slice body;
};

void record_append(struct buffer *records, const struct record *record);
/* Takes the record that the bytes start with. False if that is not a whole one of a known kind. */
bool record_take(struct slice *bytes, struct record *record);

/* The length of the reply that the bytes start with, or 0 if that is not a whole one. */
size_t record_reply_len(struct slice bytes);
