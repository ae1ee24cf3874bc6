/* The most recent commands that took long. */
#pragma once

#include "node/clients/client/client.h"
#include "node/types/call/call.h"

struct slowlog *slowlog_create(void);
void slowlog_destroy(struct slowlog *slowlog);

void slowlog_add(struct slowlog *slowlog, const struct call *call, int64_t duration_us);
/* Drops the oldest entries beyond that many. */
void slowlog_trim(struct slowlog *slowlog, size_t count);
size_t slowlog_count(const struct slowlog *slowlog);
/* Newest first, as SLOWLOG GET gives them. */
void slowlog_reply(const struct slowlog *slowlog, struct reply *reply, size_t count);

static inline void slowlog_note(struct slowlog *slowlog, const struct call *call,
                                int64_t duration_us)
{
    /* As an unsigned number, a negative threshold is never reached. */
    if ((uint64_t)duration_us >= (uint64_t)call->host->config->slowlog_log_slower_than_us)
        slowlog_add(slowlog, call, duration_us);
}
