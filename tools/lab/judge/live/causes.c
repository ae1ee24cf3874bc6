#include "tools/lab/judge/live/causes.h"

#include "tools/common/duration.h"
#include "tools/common/text.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    /* A replica takes a moment to apply what a fault held back. */
    AFTERMATH_US = 250000
};

/* Each is a bit of `kinds`. */
static const char *const orders[] = {"lag", "skew", "partition", "cut", "pause", "kill"};

static unsigned kinds_of(const struct node *node)
{
    const struct faults *faults = &node->faults;
    const bool holds[COUNT_OF(orders)] = {
        faults->lag_ms != 0, node->skew_ms != 0, faults_partition(faults),
        faults->cut,         node->paused,       node->pid == 0};
    unsigned kinds = 0;
    for (unsigned i = 0; i < COUNT_OF(holds); i++)
        kinds |= (unsigned)holds[i] << i;
    return kinds;
}

static void note(struct node_trouble *trouble, const char *text, int64_t now_us)
{
    if (now_us > trouble->lasted.answered_us + AFTERMATH_US)
        trouble->lasted.sent_us = now_us;
    trouble->lasted.answered_us = now_us;
    snprintf(trouble->text, sizeof trouble->text, "%s", text);
}

static void note_faults(struct node_trouble *trouble, const struct node *node, int64_t now_us)
{
    const int64_t lengths_ms[COUNT_OF(orders)] = {trouble->lag_ms, trouble->skew_ms};
    struct buffer text = {0};
    for (unsigned i = 0; i < COUNT_OF(orders); i++) {
        if ((trouble->kinds >> i & 1) != 0)
            buffer_printf(&text, "%s%s %s", text.len > 0 ? ", " : "", orders[i], node->name);
        if (lengths_ms[i] != 0)
            buffer_printf(&text, " %s", duration_format(lengths_ms[i]).text);
    }
    note(trouble, text_of(&text), now_us);
    buffer_free(&text);
}

static void note_event(struct node_trouble *trouble, const char *order, const struct node *node,
                       int64_t now_us)
{
    char text[32];
    snprintf(text, sizeof text, "%s %s", order, node->name);
    note(trouble, text, now_us);
}

void causes_review(struct causes *causes, struct lab *lab, int64_t now_us)
{
    for (EACH_NODE(node, lab)) {
        size_t index = (size_t)(node - lab->nodes);
        struct node_trouble *trouble = &causes->nodes[index];
        unsigned kinds = kinds_of(node);
        bool has_changed = kinds != trouble->kinds || trouble->lag_ms != node->faults.lag_ms ||
                           trouble->skew_ms != node->skew_ms;
        bool is_catching_up = node->report.role != ROLE_PRIMARY && !node->report.link_up &&
                              now_us < trouble->lasted.answered_us + AFTERMATH_US;
        if (trouble->kinds != 0 || is_catching_up)
            trouble->lasted.answered_us = now_us;
        trouble->kinds = kinds;
        trouble->lag_ms = node->faults.lag_ms;
        trouble->skew_ms = node->skew_ms;
        const struct node *primary = node_primary(node);
        bool is_first = causes->primaries[index] == NULL;
        if (has_changed && kinds != 0)
            note_faults(trouble, node, now_us);
        else if (kinds == 0 && !is_first && trouble->pid != node->pid)
            note_event(trouble, "restart", node, now_us);
        else if (kinds == 0 && !is_first && causes->primaries[index] != primary)
            note_event(trouble, "failover", primary, now_us);
        trouble->pid = node->pid;
        causes->primaries[index] = primary;
    }
}

/* The node itself, the one that it follows and the primary. */
static size_t find_troubles(const struct causes *causes, const struct node *node, int64_t moment_us,
                            const struct node_trouble *found[3])
{
    const struct node *suspects[] = {node, lab_upstream_of(node), node_primary(node)};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(suspects); i++) {
        if (suspects[i] == NULL)
            continue;
        const struct node_trouble *trouble = &causes->nodes[suspects[i] - node->lab->nodes];
        bool counts =
            trouble->kinds != 0 ||
            (trouble->text[0] != '\0' && trouble->lasted.answered_us + AFTERMATH_US >= moment_us);
        for (size_t j = 0; j < count; j++)
            counts = counts && strcmp(found[j]->text, trouble->text) != 0;
        if (counts)
            found[count++] = trouble;
    }
    return count;
}

int64_t causes_began_us(const struct causes *causes, const struct node *node, int64_t moment_us)
{
    const struct node_trouble *found[3];
    int64_t began_us = NEVER;
    for (size_t i = find_troubles(causes, node, moment_us, found); i-- > 0;)
        began_us = MIN(began_us, found[i]->lasted.sent_us);
    return began_us;
}

void causes_describe(const struct causes *causes, const struct node *node, int64_t moment_us,
                     struct buffer *out)
{
    const struct node_trouble *found[3];
    size_t count = find_troubles(causes, node, moment_us, found);
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, "%s%s", i > 0 ? ", " : "", found[i]->text);
}
