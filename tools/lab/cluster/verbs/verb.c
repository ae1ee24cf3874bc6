#include "tools/lab/cluster/verbs/verb.h"

#include "tools/common/duration.h"

#include <stdio.h>

bool verb_parse_length(struct order *order, const char *const *words, size_t count,
                       struct failure *failure)
{
    (void)count;
    return duration_parse(words[0], &order->numbers[0], failure);
}

bool verb_parse_word(struct order *order, const char *const *words, size_t count,
                     struct failure *failure)
{
    (void)count;
    size_t len = (size_t)snprintf(order->word, sizeof order->word, "%s", words[0]);
    return (len > 0 && len < sizeof order->word) ||
           FAIL(failure, "'%.40s' is empty or too long", words[0]);
}

void verb_review_faults(struct lab *lab)
{
    for (EACH_PROCESS(node, lab))
        relay_review(&node->relay);
    front_review(&lab->front);
}
