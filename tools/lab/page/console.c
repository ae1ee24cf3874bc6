#include "tools/lab/page/console.h"

#include "proto/memory.h"
#include "tools/common/duration.h"
#include "tools/lab/cluster/status.h"
#include "tools/lab/judge/live/monitor.h"
#include "tools/lab/judge/live/tally.h"
#include "tools/lab/page/commands.h"
#include "tools/lab/page/traffic.h"

enum {
    /* A browser lets a hidden tab ask about once a minute. */
    SEEN_FOR_MS = 90000,
    FINDINGS_PER_GROUP = 3
};

struct console {
    struct lab *lab;
    struct control *control;
    struct watch *watch;
    struct gauges *gauges;
    struct page_commands commands;
    struct traffic traffic;
    bool owns_judge;
    int64_t seen_until_ms;
};

struct console *console_open(struct lab *lab, struct control *control)
{
    struct console *console = memory_zeroed(1, sizeof *console);
    console->lab = console->commands.lab = lab;
    console->control = control;
    console->watch = watch_new(lab);
    console->gauges = gauges_new(lab, console->watch);
    return console;
}

/* It must see every write from the start, but asks the nodes for no key until somebody looks. */
void console_start_judge(struct console *console)
{
    struct lab *lab = console->lab;
    if (lab->monitor != NULL)
        return;
    struct failure failure;
    lab->tally = tally_new(lab);
    lab->monitor = monitor_open(lab, tally_listener(lab->tally), &failure);
    console->owns_judge = true;
    if (lab->monitor != NULL)
        monitor_set_quiet(lab->monitor, true);
    else
        lab_note(lab, "the page can judge nothing: %s", failure.text);
}

static void note_seen(struct console *console, bool is_seen)
{
    console->seen_until_ms = is_seen ? monotonic_ms() + SEEN_FOR_MS : 0;
    if (console->owns_judge && console->lab->monitor != NULL)
        monitor_set_quiet(console->lab->monitor, !is_seen);
}

void console_tick(struct console *console)
{
    bool is_seen = monotonic_ms() < console->seen_until_ms;
    if (!is_seen)
        note_seen(console, false);
    else if (console->lab->monitor != NULL)
        monitor_refresh(console->lab->monitor);
    gauges_tick(console->gauges, is_seen);
    watch_tick(console->watch);
    traffic_tick(&console->traffic, console->lab);
}

void console_close(struct console *console)
{
    struct lab *lab = console->lab;
    traffic_switch(&console->traffic, false);
    page_commands_close(&console->commands);
    gauges_free(console->gauges);
    watch_free(console->watch);
    if (console->owns_judge) {
        if (lab->monitor != NULL)
            monitor_close(lab->monitor);
        tally_free(lab->tally);
        lab->monitor = NULL;
        lab->tally = NULL;
    }
    free(console);
}

json_t *console_describe(struct console *console)
{
    struct lab *lab = console->lab;
    note_seen(console, true);
    return json_pack("{sosOsososO?so?sbsb}", "status", status_describe(lab), "events", lab->events,
                     "gauges", gauges_describe(console->gauges), "watch",
                     watch_describe(console->watch), "last_write", console->commands.last_write,
                     "findings",
                     lab->monitor != NULL ? tally_describe(lab->tally, monitor_counts(lab->monitor),
                                                           FINDINGS_PER_GROUP)
                                          : NULL,
                     "is_audit", lab->options.companion != NULL, "traffic", console->traffic.is_on);
}

static bool act_order(struct console *console, const json_t *request, struct failure *failure)
{
    return control_submit(console->control, request, failure);
}

static bool act_watch(struct console *console, const json_t *request, struct failure *failure)
{
    if (!json_is_string(json_object_get(request, "key")))
        return FAIL(failure, "name a key");
    watch_set_key(console->watch, status_text(request, "key"));
    return true;
}

static bool act_write(struct console *console, const json_t *request, struct failure *failure)
{
    return page_commands_write(&console->commands, request, failure) &&
           act_watch(console, request, failure);
}

static bool act_configure(struct console *console, const json_t *request, struct failure *failure)
{
    return page_commands_configure(&console->commands, console->gauges, request, failure);
}

static bool act_traffic(struct console *console, const json_t *request, struct failure *failure)
{
    const json_t *on = json_object_get(request, "on");
    if (!json_is_boolean(on))
        return FAIL(failure, "\"on\" is true or false");
    traffic_switch(&console->traffic, json_is_true(on));
    return true;
}

static const struct {
    const char *name;
    bool (*start)(struct console *, const json_t *request, struct failure *);
    bool is_journaled;
} actions[] = {
    {"order", act_order, true},         {"write", act_write, true},
    {"configure", act_configure, true}, {"watch", act_watch, false},
    {"traffic", act_traffic, false},
};

json_t *console_act(struct console *console, const char *action, const json_t *request,
                    struct failure *failure)
{
    struct lab *lab = console->lab;
    size_t i = 0;
    while (i < COUNT_OF(actions) && strcmp(action, actions[i].name) != 0)
        i++;
    if (i == COUNT_OF(actions) || (lab->monitor == NULL && !console->owns_judge)) {
        failure_set(failure, i == COUNT_OF(actions) ? "no such action" : "the lab is starting");
        return NULL;
    }
    note_seen(console, true);
    if (!actions[i].start(console, request, failure))
        return NULL;
    return json_pack("{so?}", "order",
                     actions[i].is_journaled ? json_integer(lab->order_count) : NULL);
}
