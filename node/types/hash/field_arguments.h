/* The arguments of the hash commands that take "FIELDS count field ...". */
#pragma once

#include "node/types/call/time_form.h"

struct field_list {
    const struct slice *names;
    size_t count;
};

#define ERR_NO_FIELDS "ERR missing FIELDS argument"

/* The list starts with FIELDS at the position, and ends the command. */
bool fields_parse(struct call *call, size_t position, struct field_list *fields);
/* A list among options in any order, with so many arguments for each field. Moves *at from FIELDS
 * past the list. fields must start as all zeroes. */
bool fields_parse_among_options(struct call *call, size_t *at, size_t width,
                                const char *count_error, struct field_list *fields);
/* Replies that the word is no option, and returns false. */
bool fields_refuse_option(struct call *call, struct slice word);
bool fields_parse_deadline(struct call *call, size_t position, enum time_form form,
                           int64_t *deadline_ms);
