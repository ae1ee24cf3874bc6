/* The four ways in which commands give and get a deadline. */
#pragma once

#include "node/clients/call.h"

enum time_form {
    TIME_SECONDS,
    TIME_MILLISECONDS,
    TIME_UNIX_SECONDS,
    TIME_UNIX_MILLISECONDS,
    TIME_FORM_COUNT
};

static inline bool time_form_is_seconds(enum time_form form)
{
    return form == TIME_SECONDS || form == TIME_UNIX_SECONDS;
}

static inline int64_t time_form_base_ms(enum time_form form, int64_t now_ms)
{
    return form == TIME_SECONDS || form == TIME_MILLISECONDS ? now_ms : 0;
}

/* For the options EX, PX, EXAT and PXAT. TIME_FORM_COUNT for any other word. */
enum time_form time_form_of(struct slice option);
/* Replies that the time is invalid, and returns false. */
bool time_form_refuse(struct call *call);
/* Refuses a number below minimum, and one whose deadline overflows. */
bool time_form_read(struct call *call, size_t position, enum time_form form, int64_t minimum,
                    int64_t *deadline_ms);
