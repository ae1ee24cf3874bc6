#include "tools/lab/scenario/timeline.h"

#include "tools/common/duration.h"
#include "tools/common/text.h"
#include "tools/lab/base/output.h"

#include <signal.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define YELLOW "\033[33m"
#define PLAIN "\033[0m"

enum {
    ACTION_COLUMNS = 40,
    REPLY_COLUMNS = 12,
    ACTION_BYTES = 160
};

struct timeline timeline_begin(const struct options *options)
{
    return (struct timeline){.entries = options->json ? json_array() : NULL,
                             .uses_colour = isatty(STDOUT_FILENO) && getenv("NO_COLOR") == NULL,
                             .waits_for_keys = options->step};
}

static const char *style(const struct timeline *timeline, const char *code)
{
    return timeline->uses_colour ? code : "";
}

static void print_prose(const struct timeline *timeline, const char *indent, const char *code,
                        const char *prose)
{
    struct buffer text = {0};
    text_append_printable(&text, slice_of(prose));
    printf("%s%s%s%s\n", indent, style(timeline, code), text_of(&text), style(timeline, PLAIN));
    buffer_free(&text);
}

void timeline_prose(struct timeline *timeline, enum prose_kind kind, const char *text)
{
    static const char *const names[] = {"title", "part", "say"};
    static const char *const indents[] = {"", "\n", "  "};
    timeline->has_news = true;
    if (timeline->entries != NULL)
        json_array_append_new(timeline->entries,
                              json_pack("{so}", names[kind], printable_string(text)));
    else
        print_prose(timeline, *text != '\0' ? indents[kind] : "", kind != PROSE_TEXT ? BOLD : "",
                    text);
}

void timeline_row(struct timeline *timeline, const char *who, struct slice action,
                  const char *reply, const char *remark)
{
    int64_t at_us = monotonic_us() - timeline->began_us;
    struct buffer text = {0};
    append_shortened(&text, action, timeline->entries != NULL ? action.len : ACTION_BYTES);
    timeline->has_news = true;
    if (timeline->entries != NULL) {
        json_array_append_new(timeline->entries,
                              json_pack("{sIsossssso*}", "at_ms", (json_int_t)(at_us / 1000),
                                        "node", printable_string(who), "action", text_of(&text),
                                        "reply", reply, "remark",
                                        remark != NULL ? printable_string(remark) : NULL));
    } else {
        bool has_more = *reply != '\0' || remark != NULL;
        printf("  %s%6.3f%s  %-3s  %-*s", style(timeline, DIM), (double)at_us / 1e6,
               style(timeline, PLAIN), who, has_more ? ACTION_COLUMNS : 0, text_of(&text));
        if (has_more)
            printf("  %s%-*s%s", style(timeline, BOLD), remark != NULL ? REPLY_COLUMNS : 0, reply,
                   style(timeline, PLAIN));
        print_prose(timeline, remark != NULL ? "  <- " : "", YELLOW, remark != NULL ? remark : "");
    }
    buffer_free(&text);
}

/* Ctrl-C is read as a key too, so that the terminal is put right first. False at the input's end.
 */
static bool read_key(void)
{
    struct termios usual;
    bool is_terminal = tcgetattr(STDIN_FILENO, &usual) == 0;
    if (is_terminal) {
        struct termios raw = usual;
        raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG);
        raw.c_cc[VMIN] = 1;
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
        fputs("  Press a key to go on.", stderr);
    }
    unsigned char key[8]; /* an arrow is several bytes */
    bool got_one = read(STDIN_FILENO, key, is_terminal ? sizeof key : 1) > 0;
    if (is_terminal) {
        tcsetattr(STDIN_FILENO, TCSANOW, &usual);
        fputs("\r\033[K", stderr);
        if (got_one && key[0] == usual.c_cc[VINTR])
            raise(SIGINT);
    }
    return got_one;
}

void timeline_pause(struct timeline *timeline)
{
    if (!timeline->waits_for_keys || !timeline->has_news)
        return;
    int64_t paused_us = monotonic_us();
    timeline->waits_for_keys = read_key();
    timeline->has_news = false;
    timeline->began_us += monotonic_us() - paused_us;
}

void timeline_end(struct timeline *timeline, const char *error)
{
    if (timeline->entries != NULL)
        output_json(json_pack("{sbso*so}", "passed", error == NULL, "error",
                              error != NULL ? printable_string(error) : NULL, "timeline",
                              timeline->entries));
}
