/* The faults and other orders that a running lab takes, from the command line, scenarios, the
 * checker and the page alike. */
#pragma once

#include "tools/lab/cluster/verbs/verb.h"

enum {
    ORDER_WORDS_MAX = 5
};

bool order_is_verb(const char *word);
/* Checks all that can be checked without a lab. */
bool order_parse(struct order *order, const char *const *words, size_t count,
                 struct failure *failure);
/* Returns once the order has taken effect. */
bool order_run(struct lab *lab, const struct order *order, struct failure *failure);
/* Of one verb, or of all if that is NULL. */
void order_print_help(const char *verb_name);
