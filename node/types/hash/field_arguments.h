/* The arguments of the hash commands that take "FIELDS count field ...". */
#pragma once

#include "node/types/call/time_form.h"

struct field_list {
    const struct slice *names;
    size_t count;
};

#define ERR_FIELD_COUNT "ERR Number of fields must be a positive integer"

/* The list starts with FIELDS at the position, and ends the command. */
bool fields_parse(struct call *call, size_t position, const char *count_error,
                  struct field_list *fields);
bool fields_parse_deadline(struct call *call, size_t position, enum time_form form,
                           int64_t *deadline_ms);
