#include "tools/lab/scenario/runner.h"

#include "tools/common/duration.h"
#include "tools/common/text.h"
#include "tools/lab/base/output.h"
#include "tools/lab/cluster/status.h"
#include "tools/lab/host/banner.h"
#include "tools/lab/scenario/ask.h"
#include "tools/lab/scenario/timeline.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    SHOWN_BYTES = 160
};

struct runner {
    const struct options *given;
    const char *running_lab;
    struct options shape; /* the given options and the last `cluster` line */
    struct programs programs;
    struct fixture fixture;
    struct timeline timeline;
    bool skips_part;
};

static void print_row(struct runner *runner, const struct step *step, const char *who,
                      struct slice action, const char *reply)
{
    timeline_row(&runner->timeline, who, action, reply, step->words.remark);
}

static bool enter_fixture(struct runner *runner, struct failure *failure)
{
    struct harness *harness = &runner->fixture.harness;
    if (harness->status != NULL)
        return true;
    if (runner->running_lab == NULL)
        banner_print_skipped(&runner->programs, &runner->shape,
                             runner->given->json ? stderr : stdout);
    if (runner->running_lab != NULL ? !harness_attach(harness, runner->running_lab, failure)
                                    : !harness_start(harness, &runner->shape, failure))
        return false;
    fixture_name_ports(&runner->fixture);
    runner->timeline.began_us = monotonic_us();
    return true;
}

static bool leave_fixture(struct runner *runner, struct failure *failure)
{
    fixture_close(&runner->fixture);
    return harness_end(&runner->fixture.harness, failure);
}

static void show_outcome(const struct outcome *outcome, struct buffer *out)
{
    buffer_append(out, outcome->is_string ? SLICE("\"") : SLICE(""));
    append_shortened(out, buffer_slice(&outcome->text), SHOWN_BYTES);
    buffer_append(out, outcome->is_string ? SLICE("\"") : SLICE(""));
}

static void describe_question(const struct step *step, struct buffer *out)
{
    const struct word *words = step->body.words;
    if (step->repeat_count > 0)
        buffer_printf(out, "%" PRId64 " x ", step->repeat_count);
    if (step->kind == STEP_INFO)
        buffer_printf(out, "INFO %s", words[2].text);
    else if (step->kind == STEP_LATENCY)
        buffer_printf(out, "ECHO for %s", duration_format(step->length_ms).text);
    else if (step->kind == STEP_ROLE)
        buffer_printf(out, "role");
    for (size_t i = 1; step->kind == STEP_COMMAND && i < step->body.count; i++)
        buffer_printf(out, words[i].quoted ? "%s\"%s\"" : "%s%s", i > 1 ? " " : "", words[i].text);
}

static void explain_mismatch(const struct runner *runner, const struct step *step, const char *got,
                             struct failure *failure)
{
    struct buffer expected = {0};
    words_expand(step->expected, runner->fixture.variables, &expected, failure);
    failure_set(failure, "expected %s, got %s",
                step->expected.count > 0 ? text_of(&expected) : "no error", got);
    buffer_free(&expected);
}

static bool run_question(struct runner *runner, const struct step *step, struct failure *failure)
{
    struct fixture *fixture = &runner->fixture;
    struct outcome outcome = {0};
    struct buffer question = {0};
    struct buffer reply = {0};
    bool holds = false;
    if (fixture_ask(fixture, step, &outcome, &holds, failure)) {
        const char *name = step->body.words[step->kind != STEP_COMMAND].text;
        describe_question(step, &question);
        show_outcome(&outcome, &reply);
        print_row(runner, step,
                  status_text(status_find_node(fixture->harness.status, name), "name"),
                  buffer_slice(&question), text_of(&reply));
        if (!holds)
            explain_mismatch(runner, step, text_of(&reply), failure);
        if (step->variable != NULL)
            json_object_set_new(fixture->variables, step->variable,
                                json_stringn_nocheck(text_of(&outcome.text), outcome.text.len));
    } else {
        holds = false;
    }
    buffer_free(&outcome.text);
    buffer_free(&question);
    buffer_free(&reply);
    return holds;
}

static bool give_order(struct runner *runner, const struct step *step, struct failure *failure)
{
    const char *texts[STEP_TEXTS_MAX];
    struct buffer events = {0};
    bool done =
        harness_order(&runner->fixture.harness, texts, step_texts(step, texts), &events, failure);
    fixture_name_ports(&runner->fixture);
    if (done && events.len > 0)
        print_row(runner, step, "lab", buffer_slice(&events), "");
    buffer_free(&events);
    return done;
}

static bool configure(struct runner *runner, const struct step *step, const json_t *node,
                      struct failure *failure)
{
    const struct word *words = step->body.words;
    struct outcome outcome = {0};
    outcome_set(&outcome, client_call(fixture_client(&runner->fixture, node), "CONFIG SET %s %s",
                                      words[2].text, words[3].text));
    if (outcome.is_error)
        failure_set(failure, "%s answered %s", status_text(node, "name"), text_of(&outcome.text));
    buffer_free(&outcome.text);
    return !outcome.is_error;
}

static bool run_set(struct runner *runner, const struct step *step, struct failure *failure)
{
    const struct word *words = step->body.words;
    if (word_is(&words[1], "all")) {
        const json_t *nodes = json_object_get(runner->fixture.harness.status, "nodes");
        for (size_t i = 0; i < json_array_size(nodes); i++)
            if (!configure(runner, step, json_array_get(nodes, i), failure))
                return false;
    } else {
        const json_t *node = fixture_find(&runner->fixture, words[1].text, failure);
        if (node == NULL || !configure(runner, step, node, failure))
            return false;
    }
    struct buffer action = {0};
    buffer_printf(&action, "CONFIG SET %s %s", words[2].text, words[3].text);
    print_row(runner, step, words[1].text, buffer_slice(&action), "OK");
    buffer_free(&action);
    return true;
}

/* The name in this step that the server lacks, or NULL. */
static const char *lacking(const struct runner *runner, const struct step *step)
{
    if (step->kind != STEP_SET && step->kind != STEP_NEEDS && step->kind != STEP_COMMAND)
        return NULL;
    const char *name = step->body.words[step->kind == STEP_SET ? 2 : 1].text;
    return programs_lack(&runner->programs, slice_of(name)) ? name : NULL;
}

static bool run_cluster(struct runner *runner, const struct step *step, struct failure *failure)
{
    if (runner->running_lab != NULL)
        return FAIL(failure, "this line asks for a cluster of its own: run the file without --dir");
    runner->shape = *runner->given;
    return leave_fixture(runner, failure) && step_shape(step, &runner->shape, failure);
}

static bool run_step(struct runner *runner, const struct step *step, struct failure *failure)
{
    const char *missing = lacking(runner, step);
    if (missing != NULL) {
        struct failure skipped;
        failure_set(&skipped, "Skipped: %s has no %s.", runner->programs.title, missing);
        timeline_prose(&runner->timeline, PROSE_TEXT, skipped.text);
        runner->skips_part = true;
        return true;
    }
    if (step->may_pause_before)
        timeline_pause(&runner->timeline);
    switch (step->kind) {
    case STEP_TITLE:
        timeline_prose(&runner->timeline, PROSE_TITLE, step->prose);
        return true;
    case STEP_PART:
        runner->skips_part = false;
        timeline_prose(&runner->timeline, PROSE_PART, step->prose);
        return leave_fixture(runner, failure);
    case STEP_SAY:
        timeline_prose(&runner->timeline, PROSE_TEXT, step->prose);
        return true;
    case STEP_CLUSTER:
        return run_cluster(runner, step, failure);
    case STEP_NEEDS:
        return true;
    case STEP_WAIT:
        sleep_ms(step->length_ms);
        return true;
    case STEP_SET:
        return enter_fixture(runner, failure) && run_set(runner, step, failure);
    case STEP_ORDER:
        return enter_fixture(runner, failure) && give_order(runner, step, failure);
    default:
        return enter_fixture(runner, failure) && run_question(runner, step, failure);
    }
}

static bool applies(const struct runner *runner, const struct step *step)
{
    if (step->only_for != FOR_ALL && (step->only_for == FOR_LAPSE) != runner->programs.is_lapse)
        return false;
    return !runner->skips_part || step->kind == STEP_PART || step->kind == STEP_CLUSTER;
}

static bool identify_server(struct runner *runner, struct failure *failure)
{
    if (runner->running_lab == NULL)
        return programs_find(&runner->programs, runner->given, failure);
    if (!enter_fixture(runner, failure))
        return false;
    const json_t *status = runner->fixture.harness.status;
    runner->programs.is_lapse = json_is_true(json_object_get(status, "is_lapse"));
    snprintf(runner->programs.title, sizeof runner->programs.title, "%s",
             status_text(status, "server"));
    return true;
}

bool run_script(const struct script *script, const struct options *options, const char *running_lab,
                struct failure *failure)
{
    struct runner runner = {.given = options,
                            .running_lab = running_lab,
                            .shape = *options,
                            .timeline = timeline_begin(options)};
    bool passed = identify_server(&runner, failure);
    for (size_t i = 0; passed && i < BUFFER_COUNT(&script->steps, struct step); i++) {
        const struct step *step = &BUFFER_ITEMS(&script->steps, struct step)[i];
        if (applies(&runner, step) && !run_step(&runner, step, failure))
            passed = FAIL(failure, "%s:%zu: `%.200s`: %s", script->name, step->line_number,
                          step->line, failure->text);
    }
    struct failure later;
    passed = leave_fixture(&runner, passed ? failure : &later) && passed;
    timeline_end(&runner.timeline, passed ? NULL : failure->text);
    return passed;
}
