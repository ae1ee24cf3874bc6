/* $variables, and comparing a reply with what a scenario expects. */
#pragma once

#include "tools/lab/scenario/script.h"

#include <jansson.h>

/* A reply in the plain form of text_append_reply. */
struct outcome {
    struct buffer text;
    bool is_string; /* shown in quotes */
    bool is_error;  /* or no reply at all */
    bool is_nil;
};

/* Appends the word with each $name replaced from the object `variables`. */
bool word_expand(const struct word *word, const json_t *variables, struct buffer *out,
                 struct failure *failure);
/* The same for several words, with a space between them. */
bool words_expand(struct run_of_words run, const json_t *variables, struct buffer *out,
                  struct failure *failure);

/* False only for an unknown variable; the verdict is in *holds. */
bool expectation_check(struct run_of_words expected, const struct outcome *outcome,
                       const json_t *variables, bool *holds, struct failure *failure);
