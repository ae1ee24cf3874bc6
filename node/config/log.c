#include "node/config/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

/* The file is opened for each line, so that it can be rotated without telling the server. */
static int open_file(const char *path)
{
    return open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0640);
}

bool log_open(struct log *log, const struct config *config, struct buffer *error)
{
    *log = (struct log){.config = config, .role = 'M'};
    if (config->syslog_enabled) {
        int local = config->syslog_facility - 1;
        openlog(config->syslog_ident, LOG_PID | LOG_NDELAY,
                local < 0 ? LOG_USER : LOG_LOCAL0 + local * (LOG_LOCAL1 - LOG_LOCAL0));
    }
    if (config->logfile[0] == '\0')
        return true;
    struct buffer path = {0};
    if (config->logfile[0] != '/')
        buffer_printf(&path, "%s/", config->dir);
    buffer_printf(&path, "%s", config->logfile);
    int file = open_file(path.data);
    if (file < 0) {
        buffer_printf(error, "Can't open the log file %s: %s", path.data, strerror(errno));
        buffer_free(&path);
        return false;
    }
    close(file);
    log->path = path.data;
    return true;
}

void log_close(struct log *log)
{
    free(log->path);
    log->path = NULL;
}

static void append_timestamp(struct buffer *line, enum log_timestamp_format format)
{
    struct timespec now;
    struct tm local;
    char date[32];
    clock_gettime(CLOCK_REALTIME, &now);
    long milliseconds = now.tv_nsec / 1000000;
    if (format == TIMESTAMP_MILLISECONDS) {
        buffer_printf(line, "%lld%03ld", (long long)now.tv_sec, milliseconds);
        return;
    }
    localtime_r(&now.tv_sec, &local);
    strftime(date, sizeof(date), format == TIMESTAMP_ISO8601 ? "%FT%T" : "%d %b %Y %T", &local);
    buffer_printf(line, "%s.%03ld", date, milliseconds);
    long offset_minutes = labs(local.tm_gmtoff) / 60;
    if (format == TIMESTAMP_ISO8601)
        buffer_printf(line, "%c%02ld:%02ld", local.tm_gmtoff < 0 ? '-' : '+', offset_minutes / 60,
                      offset_minutes % 60);
}

static void append_escaped(struct buffer *line, struct slice message)
{
    for (size_t i = 0; i < message.len; i++) {
        unsigned char byte = (unsigned char)message.data[i];
        if (byte < ' ' || byte > '~')
            buffer_printf(line, "\\x%02x", byte);
        else
            buffer_append_byte(line, (char)byte);
    }
}

/* The text is printable ASCII, so these two escapes are all that JSON and logfmt need. */
static void append_quoted(struct buffer *line, struct slice text)
{
    buffer_append_byte(line, '"');
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] == '"' || text.data[i] == '\\')
            buffer_append_byte(line, '\\');
        buffer_append_byte(line, text.data[i]);
    }
    buffer_append_byte(line, '"');
}

static void append_line(struct buffer *line, const struct log *log, enum log_level level,
                        struct slice text)
{
    static const char *const levels[] = {"debug", "info", "notice", "warning"};
    enum log_format format = log->config->log_format;
    const char *role = log->role == 'M' ? "primary" : "replica";
    struct buffer time = {0};
    append_timestamp(&time, log->config->log_timestamp_format);
    if (format == LOG_FORMAT_LEGACY) {
        buffer_printf(line, "%d:%c %s %c ", (int)getpid(), log->role, time.data, ".-*#"[level]);
        buffer_append(line, text);
    } else {
        buffer_printf(
            line,
            format == LOG_FORMAT_JSON
                ? "{\"pid\":%d,\"role\":\"%s\",\"timestamp\":\"%s\",\"level\":\"%s\",\"message\":"
                : "pid=%d role=%s timestamp=\"%s\" level=%s message=",
            (int)getpid(), role, time.data, levels[level]);
        append_quoted(line, text);
    }
    buffer_append(line, format == LOG_FORMAT_JSON ? SLICE("}\n") : SLICE("\n"));
    buffer_free(&time);
}

static void emit(const struct log *log, enum log_level level, struct slice text)
{
    static const int priorities[] = {LOG_DEBUG, LOG_INFO, LOG_NOTICE, LOG_WARNING};
    struct buffer line = {0};
    append_line(&line, log, level, text);
    int file = log->path != NULL ? open_file(log->path) : STDOUT_FILENO;
    /* One write keeps the lines of several threads whole. A failure has nowhere to be told. */
    (void)!write(file, line.data, line.len);
    if (log->path != NULL && file >= 0)
        close(file);
    if (log->config->syslog_enabled)
        syslog(priorities[level], "%.*s", SLICE_FORMAT(text));
    buffer_free(&line);
}

void log_write(const struct log *log, enum log_level level, const char *format, ...)
{
    if (log == NULL || (log->capture == NULL && level < log->config->loglevel))
        return;
    int saved_errno = errno;
    struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    struct buffer text = {0};
    append_escaped(&text, buffer_slice(&message));
    if (log->capture != NULL)
        buffer_printf(log->capture, "%.*s\n", SLICE_FORMAT(buffer_slice(&text)));
    else
        emit(log, level, buffer_slice(&text));
    buffer_free(&text);
    buffer_free(&message);
    errno = saved_errno;
}
