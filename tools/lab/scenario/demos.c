#include "tools/lab/scenario/demos.h"

#include "tools/lab/base/embed.h"
#include "tools/lab/base/output.h"
#include "tools/lab/scenario/runner.h"

#include <stdio.h>

#define EACH_DEMO(DEMO)                        \
    DEMO(stale_read, "stale-read")             \
    DEMO(expiry, "expiry")                     \
    DEMO(relative_ttl, "relative-ttl")         \
    DEMO(clock_skew, "clock-skew")             \
    DEMO(read_your_writes, "read-your-writes") \
    DEMO(stalled_link, "stalled-link")         \
    DEMO(false_miss, "false-miss")             \
    DEMO(fresh_reads, "fresh-reads")           \
    DEMO(lost_writes, "lost-writes")           \
    DEMO(split_brain, "split-brain")           \
    DEMO(empty_primary, "empty-primary")

#define EMBED_DEMO(symbol, name) EMBED(demo_##symbol, "demos/" name ".scenario");
#define LIST_DEMO(symbol, name) {name, demo_##symbol},

EACH_DEMO(EMBED_DEMO)

static const struct {
    const char *name;
    const char *text; /* its first line is the title */
} demos[] = {EACH_DEMO(LIST_DEMO)};

void demos_list(bool as_json)
{
    json_t *list = as_json ? json_array() : NULL;
    if (!as_json)
        printf("Run one with `lapse-lab demo NAME`:\n\n");
    for (size_t i = 0; i < COUNT_OF(demos); i++) {
        const char *title = demos[i].text + strlen("title ");
        int len = (int)strcspn(title, "\n");
        if (as_json)
            json_array_append_new(list,
                                  json_pack("{ssss#}", "name", demos[i].name, "title", title, len));
        else
            printf("  %-18s %.*s\n", demos[i].name, len, title);
    }
    if (as_json)
        output_json(json_pack("{so}", "demos", list));
}

bool demos_run(const char *name, const struct options *options, struct failure *failure)
{
    for (size_t i = 0; i < COUNT_OF(demos); i++) {
        if (strcasecmp(name, demos[i].name) != 0)
            continue;
        struct script script;
        bool passed = script_parse(&script, demos[i].name, slice_of(demos[i].text), failure) &&
                      run_script(&script, options, NULL, failure);
        script_free(&script);
        return passed;
    }
    return FAIL(failure, "unknown demo '%s': `lapse-lab demo` lists them", name);
}
