#include "tools/common/duration.h"
#include "tools/lab/cluster/probe.h"
#include "tools/lab/cluster/skew.h"
#include "tools/lab/cluster/supervisor.h"
#include "tools/lab/cluster/verbs/verb.h"

#include <math.h>
#include <stdlib.h>

enum {
    MARGIN_MS = 20
};

static bool can_set_clocks(const struct request *request)
{
    if (request->lab->programs.faketime.text[0] != '\0')
        return true;
    return FAIL(request->failure, "%s %s", request->order->verb->name,
                request->lab->options.real_clocks
                    ? "is not possible in a lab started with --real-clocks"
                    : "needs libfaketime: install it, and start the lab again");
}

/* libfaketime reads its file again when the second of the real clock changes. */
static void await_next_second(struct lab *lab)
{
    double ready_at = floor(ev_time()) + 1 + MARGIN_MS / 1000.0;
    while (ev_time() < ready_at && !lab->stopping) {
        lab_idle(lab, 5);
        supervisor_review(lab);
    }
    probe_refresh_all(lab);
}

static bool parse_skew(struct order *order, const char *const *words, size_t count,
                       struct failure *failure)
{
    (void)count;
    return duration_parse_signed(words[0], &order->numbers[0], failure);
}

static bool run_skew(const struct request *request)
{
    struct lab *lab = request->lab;
    int64_t skew_ms = request->order->numbers[0];
    if (!can_set_clocks(request))
        return false;
    request->node->skew_ms = skew_ms;
    if (!skew_write(request->node, request->failure))
        return false;
    if (request->node->pid != 0)
        await_next_second(lab);
    if (skew_ms == 0)
        lab_note(lab, "%s's wall clock is right", request->whom);
    else
        lab_note(lab, "%s's wall clock is %s %s", request->whom,
                 duration_format(llabs(skew_ms)).text, skew_ms < 0 ? "behind" : "ahead");
    return true;
}

/* A lapse replica takes the time from its primary, so a message carries it down at once. */
static void send_time_down(struct lab *lab)
{
    struct failure ignored;
    for (size_t shard = 0; shard < lab->shard_count; shard++)
        probe_command(lab->primaries[shard], &ignored, "PUBLISH lapse-lab:advanced %lld",
                      (long long)lab->advanced_ms);
}

static bool run_advance(const struct request *request)
{
    struct lab *lab = request->lab;
    if (!can_set_clocks(request))
        return false;
    lab->advanced_ms += request->order->numbers[0];
    for (EACH_NODE(node, lab))
        if (!skew_write(node, request->failure))
            return false;
    await_next_second(lab);
    send_time_down(lab);
    lab_note(lab, "time advanced by %s", duration_format(request->order->numbers[0]).text);
    return true;
}

const struct verb clock_verbs[] = {
    {"skew", "NODE -5s", 2, 2, TAKES_NODE, parse_skew, run_skew,
     "set a node's wall clock off by so much; 0 undoes it"},
    {"advance", "1h", 1, 1, AWAITS_REPLICAS, verb_parse_length, run_advance,
     "move the cluster's time on"},
    {0},
};
