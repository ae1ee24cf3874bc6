/* Which fields of INFO are metrics. Nothing that is not listed is shown. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct metric {
    /* Without "lapse_". A counter's ends in "_total", and any other is a gauge. */
    const char *name;
    /* A field; or "prefix*.part" for a part of each line such as "prefix0:part=1,other=2". */
    const char *source;
    const char *help;
    double per_unit;   /* INFO's units in one of the metric's, unless 0 */
    const char *label; /* for what the * stands for; without one, the line's ip and port */
    const char *one;   /* if set, the value is 1 for this word and 0 for any other */
    const char *zero;  /* the reverse */
    const char *text;  /* if set, the value is 1, and the field is this label */
    /* -1 is INFO's word for a lag without a known bound. */
    bool may_be_unbounded;
};

extern const struct metric METRICS[];
extern const size_t METRIC_COUNT;
