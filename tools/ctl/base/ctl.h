/* One run of lapse-ctl, and how it speaks to its user. */
#pragma once

#include "tools/ctl/base/options.h"

#include <jansson.h>
#include <openssl/types.h>

enum exit_code {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_UNREACHABLE = 3,
    EXIT_UNHEALTHY = 4,
    EXIT_DECLINED = 5,
    EXIT_INTERRUPTED = 130,
};

struct ctl {
    struct options options;
    SSL_CTX *tls;   /* or NULL */
    json_t *result; /* what --json prints */
    struct failure failure;
    enum exit_code failure_code;
    int64_t progress_at_ms; /* when progress was last shown */
    bool is_mid_line;
};

#define PRINTF_LIKE __attribute__((format(printf, 2, 3)))
/* For `return STOP(ctl, ...)`. */
#define STOP(ctl, ...) FAIL(&(ctl)->failure, __VA_ARGS__)
#define STOP_AS(ctl, code, ...) ((ctl)->failure_code = (code), STOP(ctl, __VA_ARGS__))

static inline bool ctl_has(const struct ctl *ctl, enum verb_option option)
{
    return (ctl->options.given & option) != 0;
}

/* A line for people: on standard output, or with --json on standard error. */
void ctl_say(struct ctl *ctl, const char *format, ...) PRINTF_LIKE;
/* Something that the user should see to, although the work is done. */
void ctl_warn(struct ctl *ctl, const char *format, ...) PRINTF_LIKE;
/* On standard error, and only now and then. */
void ctl_progress(struct ctl *ctl, const char *format, ...) PRINTF_LIKE;
void ctl_end_progress(struct ctl *ctl);
/* True if the answer is yes, or --yes was given. */
bool ctl_confirm(struct ctl *ctl, const char *question);
bool ctl_ask_password(struct ctl *ctl);

/* A JSON string of any bytes. */
json_t *json_text(const char *text);
json_t *json_slot_ranges(const struct slot_set *slots);

/* From here on SIGINT and SIGTERM make whatever waits fail, so that it can clear up. */
void interrupts_catch(void);
bool is_interrupted(void);

/* Pauses between looks at something that takes a while, each a little longer than the last. */
struct patience {
    int64_t until_ms;
    int64_t pause_us;
};

struct patience patience_begin(const struct ctl *ctl);
/* False once --wait has passed, or after an interrupt. */
bool patience_pause(struct patience *patience);
