/* The tokens of a Lua script, without its comments. */
#pragma once

#include "proto/slice.h"

/* A word, a string with its quotes, `==`, or any other single character. Empty at the end. */
struct slice token_take(struct slice *rest);
/* Takes the next token only if it is that one. */
bool token_skip(struct slice *rest, const char *text);

bool token_is_word(struct slice token);
/* In single or double quotes. */
bool token_is_quoted(struct slice token);
/* `texts` has spaces between them. */
bool token_is_among(struct slice token, const char *texts);
