/* The arguments of GEOSEARCH, GEORADIUS and their variants. */
#pragma once

#include "node/types/zset/geo_text.h"

enum geo_form {
    GEO_RADIUS,
    GEO_RADIUS_BY_MEMBER,
    GEO_SEARCH,
    GEO_SEARCH_STORE,
};

enum geo_order {
    GEO_UNORDERED,
    GEO_NEAREST_FIRST,
    GEO_FARTHEST_FIRST,
};

struct geo_query {
    enum geo_form form;
    struct key_ref source;
    struct region region;
    struct buffer vertices; /* of the region: struct place */
    double unit_m;
    enum geo_order order;
    size_t count; /* 0 is all */
    bool takes_any;
    bool with_distance;
    bool with_hash;
    bool with_place;
    size_t destination_at; /* 0 if the matches are the reply */
    bool stores_distance;

    bool from_member;
    bool from_place;
    bool has_shape;
};

/* Also looks up the source. Only a command that may write takes STORE. Call geo_query_free
 * whatever it returns. */
bool geo_query_parse(struct geo_query *query, struct call *call, enum geo_form form);
void geo_query_free(struct geo_query *query);

/* find_keys for GEORADIUS and GEORADIUSBYMEMBER. */
void geo_query_find_destinations(const struct slice *argv, size_t argc, key_argument_fn *visit,
                                 void *context);
