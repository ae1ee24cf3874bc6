/* Places and distances in arguments and replies. */
#pragma once

#include "node/types/call/call.h"
#include "node/types/zset/geohash.h"

/* A longitude at the position, and a latitude after it. */
bool geo_parse_place(struct call *call, size_t position, struct place *place);
bool geo_parse_unit(struct call *call, size_t position, double *unit_m);

void geo_reply_place(struct reply *reply, struct place place);
void geo_reply_distance(struct reply *reply, double distance);
