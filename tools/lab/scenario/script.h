/* A scenario file, read and checked before anything runs. docs/lab-scenarios.md
 * has the language. */
#pragma once

#include "tools/lab/cluster/options.h"
#include "tools/lab/scenario/words.h"

enum step_kind {
    STEP_TITLE,
    STEP_PART,
    STEP_SAY,
    STEP_CLUSTER,
    STEP_NEEDS,
    STEP_SET,
    STEP_WAIT,
    STEP_ORDER,
    STEP_COMMAND,
    STEP_INFO,
    STEP_ROLE,
    STEP_LATENCY,
};

enum server_filter {
    FOR_ALL,
    FOR_LAPSE,
    FOR_STOCK
};

struct run_of_words {
    const struct word *words;
    size_t count;
};

struct step {
    enum step_kind kind;
    size_t line_number;
    char *line;
    const char *prose; /* inside the line: the text of a title, part or say */
    struct words words;

    bool may_pause_before; /* under --step */
    enum server_filter only_for;
    int64_t within_ms;    /* above 0: try again for so long */
    int64_t repeat_count; /* above 0: send so many, with $i counting */
    const char *variable; /* takes the reply */
    struct run_of_words body;
    struct run_of_words expected; /* empty: anything but an error */
    int64_t length_ms;
};

struct script {
    const char *name;
    struct buffer steps; /* of struct step */
};

/* A failure starts with NAME:LINE. The script is to be freed after one too. */
bool script_parse(struct script *script, const char *name, struct slice text,
                  struct failure *failure);
bool script_read(struct script *script, const char *path, struct failure *failure);
void script_free(struct script *script);

enum {
    STEP_TEXTS_MAX = 2 * SETTINGS_MAX + 8
};

/* The words of a `cluster` or order step, as C strings. */
size_t step_texts(const struct step *step, const char *texts[STEP_TEXTS_MAX]);
/* Adds the options of a `cluster` step. */
bool step_shape(const struct step *step, struct options *options, struct failure *failure);
