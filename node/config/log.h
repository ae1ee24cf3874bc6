/* The log, in the formats of Redis and Valkey. Control bytes in a message are escaped, so that
 * nothing a client sent can forge a line or drive a terminal. Any thread may write. */
#pragma once

#include "node/config/config.h"

/* A NULL log drops every line. */
struct log {
    const struct config *config;
    char role; /* 'M' for a primary, 'S' for a replica */
    char *path;
    struct buffer *capture; /* if set, messages go here alone, without a prefix */
};

/* Fails if the log file cannot be written. A relative logfile is in `dir`. */
bool log_open(struct log *log, const struct config *config, struct buffer *error);
void log_close(struct log *log);

void log_write(const struct log *log, enum log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define log_debug(log, ...) log_write(log, LEVEL_DEBUG, __VA_ARGS__)
#define log_verbose(log, ...) log_write(log, LEVEL_VERBOSE, __VA_ARGS__)
#define log_notice(log, ...) log_write(log, LEVEL_NOTICE, __VA_ARGS__)
#define log_warning(log, ...) log_write(log, LEVEL_WARNING, __VA_ARGS__)
