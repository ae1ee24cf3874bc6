#include "tools/lab/scenario/play.h"

#include "tools/lab/base/duration.h"
#include "tools/lab/base/text.h"
#include "tools/lab/cluster/status.h"
#include "tools/lab/host/banner.h"
#include "tools/lab/scenario/ask.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    ACTION_COLUMNS = 40,
    REPLY_COLUMNS = 12,
    SHOWN_BYTES = 160
};

struct player {
    const struct options *given;
    const char *running_lab;
    struct options shape; /* the given options and the last `cluster` line */
    struct programs programs;
    struct stage stage;
    int64_t began_us;
    bool skips_part;
    bool uses_colour;
};

static const char *style(const struct player *player, const char *code)
{
    return player->uses_colour ? code : "";
}

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define YELLOW "\033[33m"
#define PLAIN "\033[0m"

static void append_shown(struct buffer *out, struct slice text)
{
    text_append_printable(
        out, (struct slice){text.data, text.len < SHOWN_BYTES ? text.len : SHOWN_BYTES});
    buffer_append(out, text.len > SHOWN_BYTES ? SLICE("...") : SLICE(""));
}

static void print_prose(const struct player *player, const char *indent, const char *code,
                        const char *prose)
{
    struct buffer text = {0};
    text_append_printable(&text, slice_of(prose));
    printf("%s%s%s%s\n", indent, style(player, code), text_of(&text), style(player, PLAIN));
    buffer_free(&text);
}

static void print_row(const struct player *player, const struct step *step, const char *who,
                      struct slice action, const char *reply)
{
    const char *remark = step->words.remark;
    struct buffer text = {0};
    append_shown(&text, action);
    printf("  %s%6.3f%s  %-3s  %-*s", style(player, DIM),
           (double)(monotonic_us() - player->began_us) / 1e6, style(player, PLAIN), who,
           *reply != '\0' || remark != NULL ? ACTION_COLUMNS : 0, text_of(&text));
    if (*reply != '\0' || remark != NULL)
        printf("  %s%-*s%s", style(player, BOLD), remark != NULL ? REPLY_COLUMNS : 0, reply,
               style(player, PLAIN));
    print_prose(player, remark != NULL ? "  <- " : "", YELLOW, remark != NULL ? remark : "");
    buffer_free(&text);
}

static bool enter_stage(struct player *player, struct failure *failure)
{
    struct harness *harness = &player->stage.harness;
    if (harness->status != NULL)
        return true;
    if (player->running_lab == NULL)
        banner_print_skipped(&player->programs, &player->shape, stdout);
    if (player->running_lab != NULL ? !harness_attach(harness, player->running_lab, failure)
                                    : !harness_start(harness, &player->shape, failure))
        return false;
    stage_enter(&player->stage);
    player->began_us = monotonic_us();
    return true;
}

static bool leave_stage(struct player *player, struct failure *failure)
{
    stage_leave(&player->stage);
    return harness_end(&player->stage.harness, failure);
}

static void show_outcome(const struct outcome *outcome, struct buffer *out)
{
    buffer_append(out, outcome->is_string ? SLICE("\"") : SLICE(""));
    append_shown(out, buffer_slice(&outcome->text));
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
        buffer_printf(out, "PING for %s", duration_format(step->length_ms).text);
    else if (step->kind == STEP_ROLE)
        buffer_printf(out, "role");
    for (size_t i = 1; step->kind == STEP_COMMAND && i < step->body.count; i++)
        buffer_printf(out, words[i].quoted ? "%s\"%s\"" : "%s%s", i > 1 ? " " : "", words[i].text);
}

static void explain_mismatch(const struct player *player, const struct step *step, const char *got,
                             struct failure *failure)
{
    struct buffer expected = {0};
    words_expand(step->expected, player->stage.variables, &expected, failure);
    failure_set(failure, "expected %s, got %s",
                step->expected.count > 0 ? text_of(&expected) : "no error", got);
    buffer_free(&expected);
}

static bool play_question(struct player *player, const struct step *step, struct failure *failure)
{
    struct stage *stage = &player->stage;
    struct outcome outcome = {0};
    struct buffer question = {0};
    struct buffer reply = {0};
    bool holds = false;
    if (stage_ask(stage, step, &outcome, &holds, failure)) {
        const char *name = step->body.words[step->kind != STEP_COMMAND].text;
        describe_question(step, &question);
        show_outcome(&outcome, &reply);
        print_row(player, step, status_text(status_find_node(stage->harness.status, name), "name"),
                  buffer_slice(&question), text_of(&reply));
        if (!holds)
            explain_mismatch(player, step, text_of(&reply), failure);
        if (step->variable != NULL)
            json_object_set_new(stage->variables, step->variable,
                                json_stringn_nocheck(text_of(&outcome.text), outcome.text.len));
    } else {
        holds = false;
    }
    buffer_free(&outcome.text);
    buffer_free(&question);
    buffer_free(&reply);
    return holds;
}

static bool play_order(struct player *player, const struct step *step, struct failure *failure)
{
    const char *texts[STEP_TEXTS_MAX];
    struct buffer events = {0};
    bool done =
        harness_order(&player->stage.harness, texts, step_texts(step, texts), &events, failure);
    if (done && events.len > 0)
        print_row(player, step, "lab", buffer_slice(&events), "");
    buffer_free(&events);
    return done;
}

static bool configure(struct player *player, const struct step *step, const json_t *node,
                      struct failure *failure)
{
    const struct word *words = step->body.words;
    struct outcome outcome = {0};
    outcome_set(&outcome, client_call(stage_client(&player->stage, node), "CONFIG SET %s %s",
                                      words[2].text, words[3].text));
    if (outcome.is_error)
        failure_set(failure, "%s answered %s", status_text(node, "name"), text_of(&outcome.text));
    buffer_free(&outcome.text);
    return !outcome.is_error;
}

static bool play_set(struct player *player, const struct step *step, struct failure *failure)
{
    const struct word *words = step->body.words;
    if (word_is(&words[1], "all")) {
        const json_t *nodes = json_object_get(player->stage.harness.status, "nodes");
        for (size_t i = 0; i < json_array_size(nodes); i++)
            if (!configure(player, step, json_array_get(nodes, i), failure))
                return false;
    } else {
        const json_t *node = stage_find(&player->stage, words[1].text, failure);
        if (node == NULL || !configure(player, step, node, failure))
            return false;
    }
    struct buffer action = {0};
    buffer_printf(&action, "CONFIG SET %s %s", words[2].text, words[3].text);
    print_row(player, step, words[1].text, buffer_slice(&action), "OK");
    buffer_free(&action);
    return true;
}

/* The name in this step that the server lacks, or NULL. */
static const char *lacking(const struct player *player, const struct step *step)
{
    if (step->kind != STEP_SET && step->kind != STEP_NEEDS && step->kind != STEP_COMMAND)
        return NULL;
    const char *name = step->body.words[step->kind == STEP_SET ? 2 : 1].text;
    return programs_lack(&player->programs, slice_of(name)) ? name : NULL;
}

static bool play_cluster(struct player *player, const struct step *step, struct failure *failure)
{
    if (player->running_lab != NULL)
        return FAIL(failure, "this line asks for a cluster of its own: run the file without --dir");
    player->shape = *player->given;
    return leave_stage(player, failure) && step_shape(step, &player->shape, failure);
}

static bool play_step(struct player *player, const struct step *step, struct failure *failure)
{
    const char *missing = lacking(player, step);
    if (missing != NULL) {
        printf("  Skipped: %s has no %s.\n", player->programs.title, missing);
        player->skips_part = true;
        return true;
    }
    switch (step->kind) {
    case STEP_TITLE:
        print_prose(player, "", BOLD, step->prose);
        return true;
    case STEP_PART:
        player->skips_part = false;
        print_prose(player, "\n", BOLD, step->prose);
        return leave_stage(player, failure);
    case STEP_SAY:
        print_prose(player, *step->prose != '\0' ? "  " : "", "", step->prose);
        return true;
    case STEP_CLUSTER:
        return play_cluster(player, step, failure);
    case STEP_NEEDS:
        return true;
    case STEP_WAIT:
        sleep_ms(step->length_ms);
        return true;
    case STEP_SET:
        return enter_stage(player, failure) && play_set(player, step, failure);
    case STEP_ORDER:
        return enter_stage(player, failure) && play_order(player, step, failure);
    default:
        return enter_stage(player, failure) && play_question(player, step, failure);
    }
}

static bool applies(const struct player *player, const struct step *step)
{
    if (step->audience != FOR_ALL && (step->audience == FOR_LAPSE) != player->programs.is_lapse)
        return false;
    return !player->skips_part || step->kind == STEP_PART || step->kind == STEP_CLUSTER;
}

static bool identify_server(struct player *player, struct failure *failure)
{
    if (player->running_lab == NULL)
        return programs_find(&player->programs, player->given, failure);
    if (!enter_stage(player, failure))
        return false;
    const json_t *status = player->stage.harness.status;
    player->programs.is_lapse = json_is_true(json_object_get(status, "is_lapse"));
    snprintf(player->programs.title, sizeof player->programs.title, "%s",
             status_text(status, "server"));
    return true;
}

bool play_script(const struct script *script, const struct options *options,
                 const char *running_lab, struct failure *failure)
{
    struct player player = {.given = options,
                            .running_lab = running_lab,
                            .shape = *options,
                            .uses_colour = isatty(STDOUT_FILENO) && getenv("NO_COLOR") == NULL};
    bool passed = identify_server(&player, failure);
    for (size_t i = 0; passed && i < BUFFER_COUNT(&script->steps, struct step); i++) {
        const struct step *step = &BUFFER_ITEMS(&script->steps, struct step)[i];
        if (applies(&player, step) && !play_step(&player, step, failure))
            passed = FAIL(failure, "%s:%zu: `%.200s`: %s", script->name, step->line_number,
                          step->line, failure->text);
    }
    struct failure later;
    return leave_stage(&player, passed ? failure : &later) && passed;
}
