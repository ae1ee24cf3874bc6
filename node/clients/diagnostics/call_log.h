/* The most recent commands that took long, or had a large request or reply. */
#pragma once

#include "node/clients/client/client.h"
#include "node/types/call/call.h"

enum call_log_kind {
    LOG_SLOW,
    LOG_LARGE_REQUEST,
    LOG_LARGE_REPLY,
    CALL_LOG_KINDS
};

struct call_log {
    TAILQ_HEAD(logged_commands, logged_command) commands;
    size_t count;
    const size_t *count_max;
    int64_t next_id;
};

void call_logs_init(struct call_log logs[CALL_LOG_KINDS], const struct config *config);
void call_logs_free(struct call_log logs[CALL_LOG_KINDS]);

/* The amount is microseconds or bytes, by the kind of log. */
void call_log_add(struct call_log *log, const struct call *call, int64_t amount);
/* Drops the oldest entries beyond that many. */
void call_log_trim(struct call_log *log, size_t count);
/* Newest first, as SLOWLOG GET gives them. */
void call_log_reply(const struct call_log *log, struct reply *reply, size_t count);
