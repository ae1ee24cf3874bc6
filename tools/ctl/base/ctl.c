#include "tools/ctl/base/ctl.h"

#include "proto/memory.h"
#include "tools/common/duration.h"
#include "tools/common/text.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <termios.h>
#include <unistd.h>

enum {
    TERMINAL_PROGRESS_MS = 100,
    LOGGED_PROGRESS_MS = 2000,
    FIRST_PAUSE_US = 200,
    LAST_PAUSE_US = 100 * 1000,
};

/* Nodes choose some of what is printed, and must not steer the terminal. */
static char *format_printable(const char *format, va_list arguments)
{
    struct buffer raw = {0};
    struct buffer printable = {0};
    buffer_vprintf(&raw, format, arguments);
    text_append_printable(&printable, buffer_slice(&raw));
    buffer_free(&raw);
    text_of(&printable);
    return printable.data;
}

#define FORMAT_INTO(text, format)                     \
    do {                                              \
        va_list arguments;                            \
        va_start(arguments, format);                  \
        (text) = format_printable(format, arguments); \
        va_end(arguments);                            \
    } while (0)

void ctl_end_progress(struct ctl *ctl)
{
    if (ctl->is_mid_line)
        fputs("\r\033[K", stderr);
    ctl->is_mid_line = false;
}

void ctl_say(struct ctl *ctl, const char *format, ...)
{
    char *text;
    FORMAT_INTO(text, format);
    ctl_end_progress(ctl);
    FILE *out = ctl->options.wants_json ? stderr : stdout;
    fprintf(out, "%s\n", text);
    fflush(out);
    free(text);
}

void ctl_warn(struct ctl *ctl, const char *format, ...)
{
    char *text;
    FORMAT_INTO(text, format);
    ctl_end_progress(ctl);
    fprintf(stderr, "Warning: %s\n", text);
    json_array_append_new(json_object_get(ctl->result, "warnings"), json_string(text));
    free(text);
}

void ctl_progress(struct ctl *ctl, const char *format, ...)
{
    int64_t now_ms = monotonic_ms();
    if (now_ms - ctl->progress_at_ms < TERMINAL_PROGRESS_MS)
        return;
    bool is_terminal = isatty(STDERR_FILENO);
    if (!is_terminal && now_ms - ctl->progress_at_ms < LOGGED_PROGRESS_MS)
        return;
    char *text;
    FORMAT_INTO(text, format);
    ctl_end_progress(ctl);
    fprintf(stderr, "%s%s", text, is_terminal ? "" : "\n");
    ctl->is_mid_line = is_terminal;
    ctl->progress_at_ms = now_ms;
    free(text);
}

/* NULL at the end of the input. */
static char *read_line(void)
{
    char *line = NULL;
    size_t capacity = 0;
    if (getline(&line, &capacity, stdin) < 0) {
        free(line);
        return NULL;
    }
    line[strcspn(line, "\r\n")] = '\0';
    return line;
}

bool ctl_confirm(struct ctl *ctl, const char *question)
{
    if (ctl_has(ctl, OPTION_YES))
        return true;
    ctl_end_progress(ctl);
    fprintf(stderr, "%s [yes/no] ", question);
    char *line = read_line();
    struct slice answer = slice_of(line != NULL ? line : "");
    bool agrees = slice_is(answer, "yes") || slice_is(answer, "y");
    bool is_answered = line != NULL;
    free(line);
    if (!is_answered || !isatty(STDIN_FILENO))
        fputc('\n', stderr);
    return agrees || STOP_AS(ctl, EXIT_DECLINED, "nothing was changed%s",
                             is_answered ? "" : ": there was no answer, and --yes gives one");
}

bool ctl_ask_password(struct ctl *ctl)
{
    struct termios usual;
    bool is_terminal = tcgetattr(STDIN_FILENO, &usual) == 0;
    if (is_terminal) {
        struct termios silent = usual;
        silent.c_lflag = (silent.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
        tcsetattr(STDIN_FILENO, TCSANOW, &silent);
        fputs("Password: ", stderr);
    }
    free(ctl->options.password);
    ctl->options.password = read_line();
    if (is_terminal)
        tcsetattr(STDIN_FILENO, TCSANOW, &usual);
    return ctl->options.password != NULL || STOP_AS(ctl, EXIT_USAGE, "no password was typed");
}

json_t *json_text(const char *text)
{
    struct buffer printable = {0};
    text_append_printable(&printable, slice_of(text));
    json_t *string = json_string(text_of(&printable));
    buffer_free(&printable);
    return string;
}

json_t *json_slot_ranges(const struct slot_set *slots)
{
    json_t *ranges = json_array();
    struct slot_range range;
    for (unsigned from = 0; slot_set_next_range(slots, from, &range); from = range.last + 1)
        json_array_append_new(ranges, json_pack("[ii]", (int)range.first, (int)range.last));
    return ranges;
}

static atomic_bool interrupted;

static void note_interrupt(int number)
{
    (void)number;
    interrupted = true;
}

void interrupts_catch(void)
{
    /* A second signal ends the process at once. */
    struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
}

bool is_interrupted(void)
{
    return interrupted;
}

struct patience patience_begin(const struct ctl *ctl)
{
    return (struct patience){monotonic_ms() + ctl->options.wait_ms, FIRST_PAUSE_US};
}

bool patience_pause(struct patience *patience)
{
    if (monotonic_ms() >= patience->until_ms || interrupted)
        return false;
    sleep_until_us(monotonic_us() + patience->pause_us);
    patience->pause_us = MIN(patience->pause_us * 5 / 4, LAST_PAUSE_US);
    return true;
}
