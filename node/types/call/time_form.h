/* The four ways in which commands give and get a deadline. */
#pragma once

#include "node/store/keyspace/date.h"
#include "node/types/call/call.h"

enum time_form {
    TIME_SECONDS,
    TIME_MILLISECONDS,
    TIME_UNIX_SECONDS,
    TIME_UNIX_MILLISECONDS,
    TIME_FORM_COUNT
};

#define TIME_FORM_SYNTAX \
    "EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds"

static inline bool time_form_is_seconds(enum time_form form)
{
    return form == TIME_SECONDS || form == TIME_UNIX_SECONDS;
}

/* The date from which the form counts. */
static inline int64_t time_form_base_ms(enum time_form form, const struct store *store)
{
    return form == TIME_SECONDS || form == TIME_MILLISECONDS ? date_now(store) : 0;
}

/* What the form shows for a deadline. Only a naive replica shows one that has passed. */
static inline int64_t time_form_shown_ms(enum time_form form, const struct store *store,
                                         int64_t deadline_ms)
{
    int64_t ms = date_from_time(store, deadline_ms) - time_form_base_ms(form, store);
    return ms > 0 ? ms : 0;
}

/* For the options EX, PX, EXAT and PXAT. TIME_FORM_COUNT for any other word. */
enum time_form time_form_of(struct slice option);
/* Replies that the time is invalid, and returns false. */
bool time_form_refuse(struct call *call);
/* Refuses a number below minimum, and one whose date overflows. Gives cluster time. */
bool time_form_read(struct call *call, size_t position, enum time_form form, int64_t minimum,
                    int64_t *deadline_ms);
