/* Sample traffic: short-lived keys named lab:traffic:*, which pass neither the front nor the judge.
 */
#pragma once

#include "tools/lab/base/rng.h"
#include "tools/lab/page/line.h"

/* All zeroes is off. */
struct traffic {
    bool is_on;
    struct rng rng;
    struct line lines[NODES_MAX];
};

void traffic_switch(struct traffic *traffic, bool is_on);
void traffic_tick(struct traffic *traffic, struct lab *lab);
