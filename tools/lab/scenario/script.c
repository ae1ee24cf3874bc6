#include "tools/lab/scenario/script.h"

#include "proto/memory.h"
#include "tools/common/duration.h"
#include "tools/common/text.h"
#include "tools/lab/cluster/order.h"
#include "tools/lab/cluster/status.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

enum {
    FILE_BYTES_MAX = 1 << 20,
    EVENTUALLY_MS = 20000,
    REPEAT_MAX = 100000000
};

static const struct form {
    const char *keyword;
    enum step_kind kind;
    size_t word_count; /* 0 for any */
    const char *usage;
} forms[] = {
    {"title", STEP_TITLE, 0, ""},
    {"part", STEP_PART, 0, ""},
    {"say", STEP_SAY, 0, ""},
    {"cluster", STEP_CLUSTER, 0, ""},
    {"needs", STEP_NEEDS, 2, "needs DIRECTIVE"},
    {"set", STEP_SET, 4, "set NODE DIRECTIVE VALUE"},
    {"wait", STEP_WAIT, 2, "wait 200ms"},
    {"info", STEP_INFO, 3, "info NODE FIELD"},
    {"role", STEP_ROLE, 2, "role NODE"},
    {"latency", STEP_LATENCY, 3, "latency NODE 1s"},
};

static const struct form *find_form(struct slice keyword)
{
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (slice_is(keyword, forms[i].keyword))
            return &forms[i];
    return NULL;
}

static bool is_prose(const struct form *form)
{
    return form != NULL && form->kind <= STEP_SAY;
}

static bool is_node_name(const char *word)
{
    return status_means_primary(word) ||
           (word[0] != '\0' && strchr("nNsSeE", word[0]) != NULL && word[1] != '\0' &&
            word[1 + strspn(word + 1, "0123456789")] == '\0');
}

static bool check_node(const char *word, struct failure *failure)
{
    return is_node_name(word) ||
           FAIL(failure, "unknown node '%s': nodes are named n1, n2 and so on", word);
}

size_t step_texts(const struct step *step, const char *texts[STEP_TEXTS_MAX])
{
    size_t count = step->body.count < STEP_TEXTS_MAX ? step->body.count : STEP_TEXTS_MAX;
    for (size_t i = 0; i < count; i++)
        texts[i] = step->body.words[i].text;
    return count;
}

bool step_shape(const struct step *step, struct options *options, struct failure *failure)
{
    const char *texts[STEP_TEXTS_MAX];
    size_t count = step_texts(step, texts);
    if (count < step->body.count)
        return FAIL(failure, "too many options");
    options->operand_count = 0;
    return options_parse(options, OPTIONS_SHAPE, texts + 1, count - 1, failure) &&
           (options->operand_count == 0 ||
            FAIL(failure, "'%s' is not an option: write, say, `cluster --replicas 1`",
                 options->operands[0]));
}

static bool is_variable_name(const char *name)
{
    for (const char *letter = name; *letter != '\0'; letter++)
        if (!isalnum((unsigned char)*letter) && *letter != '_')
            return false;
    return *name != '\0';
}

/* Returns how many words the prefix has: 0 for none, -1 for a bad one. */
static int read_prefix(struct step *step, struct failure *failure)
{
    const struct word *words = step->body.words;
    const char *operand = step->body.count > 1 ? words[1].text : "";
    if (word_is(words, "eventually")) {
        step->within_ms = EVENTUALLY_MS;
        return 1;
    }
    bool valid;
    if (word_is(words, "within")) {
        valid = duration_parse(operand, &step->within_ms, failure);
    } else if (word_is(words, "repeat")) {
        valid = (text_to_integer(operand, &step->repeat_count) && step->repeat_count > 0 &&
                 step->repeat_count <= REPEAT_MAX) ||
                FAIL(failure, "repeat takes a count from 1 to %d, not '%s'", REPEAT_MAX, operand);
    } else if (word_is(words, "let")) {
        step->variable = operand;
        valid = step->body.count > 2 && word_is(&words[2], "=") && is_variable_name(operand);
        return valid || FAIL(failure, "write `let NAME = NODE COMMAND`") ? 3 : -1;
    } else {
        return 0;
    }
    return valid ? 2 : -1;
}

static bool read_prefixes(struct step *step, struct failure *failure)
{
    while (step->body.count > 0) {
        int taken = read_prefix(step, failure);
        if (taken <= 0)
            return taken == 0;
        step->body.words += taken;
        step->body.count -= (size_t)taken;
    }
    return FAIL(failure, "the line ends where a command should follow");
}

/* As an argument it would leave the line without an expectation, and so let it pass. */
static bool is_mistyped_arrow(const struct word *word)
{
    return !word->quoted && (strstr(word->text, "->") != NULL ||
                             strstr(word->text, "\u2192") != NULL || word_is(word, "=>"));
}

static bool read_expectation(struct step *step, struct failure *failure)
{
    for (size_t i = 0; i < step->body.count; i++) {
        const struct word *word = &step->body.words[i];
        if (word_is(word, "->")) {
            step->expected =
                (struct run_of_words){&step->body.words[i + 1], step->body.count - i - 1};
            step->body.count = i;
            return step->expected.count > 0 || FAIL(failure, "nothing follows ->");
        }
        if (is_mistyped_arrow(word))
            return FAIL(failure, "write -> between spaces, or put '%s' in quotes", word->text);
    }
    return true;
}

static bool check_form(struct step *step, const struct form *form, struct failure *failure)
{
    const struct word *words = step->body.words;
    struct options scratch = options_default();
    step->kind = form->kind;
    if (form->word_count != 0 && step->body.count != form->word_count)
        return FAIL(failure, "write `%s`", form->usage);
    switch (form->kind) {
    case STEP_CLUSTER:
        return step_shape(step, &scratch, failure);
    case STEP_WAIT:
        return duration_parse(words[1].text, &step->length_ms, failure);
    case STEP_LATENCY:
        return check_node(words[1].text, failure) &&
               duration_parse(words[2].text, &step->length_ms, failure);
    case STEP_NEEDS:
        return is_lapse_only(slice_of(words[1].text)) ||
               FAIL(failure, "'%s' is not one of lapse's own directives or commands",
                    words[1].text);
    case STEP_SET:
        return word_is(&words[1], "all") || check_node(words[1].text, failure);
    case STEP_INFO:
    case STEP_ROLE:
        return check_node(words[1].text, failure);
    default:
        return FAIL(failure, "%s must start its line", form->keyword);
    }
}

static bool check_body(struct step *step, struct failure *failure)
{
    const char *first = step->body.words[0].text;
    const struct form *form = find_form(slice_of(first));
    if (form != NULL)
        return check_form(step, form, failure);
    if (order_is_verb(first)) {
        const char *texts[STEP_TEXTS_MAX];
        struct order order;
        step->kind = STEP_ORDER;
        return order_parse(&order, texts, step_texts(step, texts), failure) &&
               (order.node[0] == '\0' || lab_is_group(order.node) ||
                check_node(order.node, failure));
    }
    step->kind = STEP_COMMAND;
    if (!is_node_name(first))
        return FAIL(failure, "'%s' is neither a node nor a step such as wait, lag or kill", first);
    return step->body.count > 1 || FAIL(failure, "a command must follow %s", first);
}

static bool check_combination(const struct step *step, struct failure *failure)
{
    bool has_reply = step->kind >= STEP_COMMAND;
    if (step->repeat_count > 0 && step->kind != STEP_COMMAND)
        return FAIL(failure, "only a command can be repeated");
    if (!has_reply && (step->expected.count > 0 || step->variable != NULL || step->within_ms > 0))
        return FAIL(failure, "%s has no reply to wait for, keep or compare",
                    step->body.words[0].text);
    return true;
}

static struct slice next_word(const char **rest)
{
    struct slice word = {*rest, strcspn(*rest, " \t")};
    *rest += word.len;
    *rest += strspn(*rest, " \t");
    return word;
}

static bool parse_step(struct step *step, struct failure *failure)
{
    const char *rest = step->line;
    bool follows_at_once = *rest == '+';
    if (follows_at_once)
        rest += 1 + strspn(rest + 1, " \t");
    const char *start = rest;
    struct slice keyword = next_word(&rest);
    if (slice_is(keyword, "on")) {
        struct slice only_for = next_word(&rest);
        if (!slice_is(only_for, "lapse") && !slice_is(only_for, "stock"))
            return FAIL(failure, "write `on lapse ...` or `on stock ...`");
        step->only_for = slice_is(only_for, "lapse") ? FOR_LAPSE : FOR_STOCK;
        start = rest;
        keyword = next_word(&rest);
    }
    const struct form *form = find_form(keyword);
    if (is_prose(form)) {
        step->kind = form->kind;
        step->prose = rest;
        step->may_pause_before = form->kind == STEP_PART;
        return true;
    }
    if (!words_read(&step->words, slice_of(start), failure))
        return false;
    step->may_pause_before = !follows_at_once;
    step->body = (struct run_of_words){BUFFER_ITEMS(&step->words.items, struct word),
                                       BUFFER_COUNT(&step->words.items, struct word)};
    return read_expectation(step, failure) && read_prefixes(step, failure) &&
           check_body(step, failure) && check_combination(step, failure);
}

static struct slice take_line(struct slice *text)
{
    struct slice line = {text->data, 0};
    while (line.len < text->len && line.data[line.len] != '\n' && line.data[line.len] != '\r')
        line.len++;
    *text = slice_after(*text, line.len);
    if (text->len > 0)
        *text = slice_after(*text, text->len > 1 && memcmp(text->data, "\r\n", 2) == 0 ? 2 : 1);
    while (line.len > 0 && isspace((unsigned char)line.data[0]))
        line = slice_after(line, 1);
    while (line.len > 0 && isspace((unsigned char)line.data[line.len - 1]))
        line.len--;
    return line;
}

bool script_parse(struct script *script, const char *name, struct slice text,
                  struct failure *failure)
{
    *script = (struct script){.name = name};
    if (memchr(text.data, '\0', text.len) != NULL)
        return FAIL(failure, "%s is not UTF-8 text: it has a NUL byte", name);
    if (text.len >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0)
        text = slice_after(text, 3);
    for (size_t number = 1; text.len > 0; number++) {
        struct slice line = take_line(&text);
        if (line.len == 0 || line.data[0] == '#')
            continue;
        struct step *step = BUFFER_PUSH(&script->steps, struct step);
        *step = (struct step){.line_number = number, .line = memory_copy_text(line)};
        if (!parse_step(step, failure))
            return FAIL(failure, "%s:%zu: %s", name, number, failure->text);
    }
    return script->steps.len > 0 || FAIL(failure, "%s has no steps", name);
}

bool script_read(struct script *script, const char *path, struct failure *failure)
{
    *script = (struct script){0};
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return FAIL(failure, "cannot read %s: %s", path, strerror(errno));
    char *text = memory_allocate(FILE_BYTES_MAX + 1);
    size_t len = fread(text, 1, FILE_BYTES_MAX + 1, file);
    bool parsed = (!ferror(file) || FAIL(failure, "cannot read %s: %s", path, strerror(errno))) &&
                  (len <= FILE_BYTES_MAX || FAIL(failure, "%s is over 1 MB", path)) &&
                  script_parse(script, path, (struct slice){text, len}, failure);
    free(text);
    fclose(file);
    return parsed;
}

void script_free(struct script *script)
{
    for (size_t i = 0; i < BUFFER_COUNT(&script->steps, struct step); i++) {
        struct step *step = &BUFFER_ITEMS(&script->steps, struct step)[i];
        words_free(&step->words);
        free(step->line);
    }
    buffer_free(&script->steps);
}
