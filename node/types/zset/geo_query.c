#include "node/types/zset/geo_query.h"

#include "node/types/zset/zset.h"

enum {
    FIRST_OPTION_BY_MEMBER = 5,
    FIRST_OPTION_BY_PLACE = 6
};

static bool is_store_option(struct slice word)
{
    return slice_is(word, "store") || slice_is(word, "storedist");
}

void geo_query_find_destinations(const struct slice *argv, size_t argc, key_argument_fn *visit,
                                 void *context)
{
    for (size_t at = FIRST_OPTION_BY_MEMBER; at + 1 < argc; at++) {
        if (is_store_option(argv[at]))
            visit(context, ++at, KEY_OVERWRITE);
    }
}

/* In a key that is absent, any member will do. */
static bool parse_member(struct geo_query *query, struct call *call, size_t position)
{
    double score = 0;
    if (query->source.entry != NULL &&
        !zset_score(query->source.entry, call->argv[position], &score))
        return call_fail(call, "ERR could not decode requested zset member");
    query->region.centre = place_of_score(score);
    return true;
}

static bool parse_radius(struct geo_query *query, struct call *call, size_t position)
{
    double radius;
    if (!number_parse_double(call->argv[position], &radius))
        return call_fail(call, "ERR need numeric radius");
    if (radius < 0)
        return call_fail(call, "ERR radius cannot be negative");
    if (!geo_parse_unit(call, position + 1, &query->unit_m))
        return false;
    query->region.half_width_m = query->region.half_height_m = radius * query->unit_m;
    query->has_shape = true;
    return true;
}

static bool parse_box(struct geo_query *query, struct call *call, size_t position)
{
    double width;
    double height;
    if (!number_parse_double(call->argv[position], &width))
        return call_fail(call, "ERR need numeric width");
    if (!number_parse_double(call->argv[position + 1], &height))
        return call_fail(call, "ERR need numeric height");
    if (width < 0 || height < 0)
        return call_fail(call, "ERR height or width cannot be negative");
    if (!geo_parse_unit(call, position + 2, &query->unit_m))
        return false;
    query->region.half_width_m = width * query->unit_m / 2;
    query->region.half_height_m = height * query->unit_m / 2;
    query->region.shape = REGION_BOX;
    query->has_shape = true;
    return true;
}

static bool parse_polygon(struct geo_query *query, struct call *call, size_t position)
{
    int64_t count;
    if (!call_integer_in(call, position, INT32_MIN, INT32_MAX, "ERR invalid number of vertices",
                         &count))
        return false;
    if (count < 3 || (size_t)count > (call->argc - position - 1) / 2)
        return call_fail(call, "ERR GEOSEARCH BYPOLYGON must have at least 3 vertices");
    query->vertices.len = 0;
    for (size_t i = 0; i < (size_t)count; i++) {
        if (!geo_parse_place(call, position + 1 + 2 * i,
                             BUFFER_PUSH(&query->vertices, struct place)))
            return false;
    }
    query->region = region_of_polygon(BUFFER_ITEMS(&query->vertices, struct place), (size_t)count);
    query->unit_m = 1;
    query->has_shape = true;
    return true;
}

static bool may_have_shape(const struct geo_query *query, enum region_shape shape)
{
    return !query->has_shape || query->region.shape == shape;
}

static bool parse_count(struct geo_query *query, struct call *call, size_t position)
{
    int64_t count;
    if (!call_integer(call, position, &count))
        return false;
    query->count = (size_t)count;
    return count > 0 || call_fail(call, "ERR COUNT must be > 0");
}

/* These return how many arguments the option at the position takes up, or 0 after an error. */

static size_t parse_search_option(struct geo_query *query, struct call *call, size_t at)
{
    struct slice word = call->argv[at];
    size_t left = call->argc - at - 1;
    bool takes_centre = query->region.shape != REGION_POLYGON;
    if (left >= 1 && takes_centre && !query->from_place && slice_is(word, "frommember")) {
        query->from_member = true;
        return parse_member(query, call, at + 1) ? 2 : 0;
    }
    if (left >= 2 && takes_centre && !query->from_member && slice_is(word, "fromlonlat")) {
        query->from_place = true;
        return geo_parse_place(call, at + 1, &query->region.centre) ? 3 : 0;
    }
    if (left >= 2 && may_have_shape(query, REGION_CIRCLE) && slice_is(word, "byradius"))
        return parse_radius(query, call, at + 1) ? 3 : 0;
    if (left >= 3 && may_have_shape(query, REGION_BOX) && slice_is(word, "bybox"))
        return parse_box(query, call, at + 1) ? 4 : 0;
    if (left >= 2 && may_have_shape(query, REGION_POLYGON) && !query->from_member &&
        !query->from_place && slice_is(word, "bypolygon"))
        return parse_polygon(query, call, at + 1) ? 2 + 2 * query->region.vertex_count : 0;
    if (query->form == GEO_SEARCH_STORE && slice_is(word, "storedist")) {
        query->stores_distance = true;
        return 1;
    }
    call_fail(call, ERR_SYNTAX);
    return 0;
}

static size_t parse_radius_option(struct geo_query *query, struct call *call, size_t at)
{
    if (at + 1 == call->argc || (call->command->flags & CMD_WRITE) == 0 ||
        !is_store_option(call->argv[at])) {
        call_fail(call, ERR_SYNTAX);
        return 0;
    }
    query->stores_distance = slice_is(call->argv[at], "storedist");
    query->destination_at = at + 1;
    return 2;
}

static size_t parse_option(struct geo_query *query, struct call *call, size_t at)
{
    struct slice word = call->argv[at];
    if (slice_is(word, "withdist"))
        query->with_distance = true;
    else if (slice_is(word, "withhash"))
        query->with_hash = true;
    else if (slice_is(word, "withcoord"))
        query->with_place = true;
    else if (slice_is(word, "any"))
        query->takes_any = true;
    else if (slice_is(word, "asc"))
        query->order = GEO_NEAREST_FIRST;
    else if (slice_is(word, "desc"))
        query->order = GEO_FARTHEST_FIRST;
    else if (at + 1 < call->argc && slice_is(word, "count"))
        return parse_count(query, call, at + 1) ? 2 : 0;
    else if (query->form >= GEO_SEARCH)
        return parse_search_option(query, call, at);
    else
        return parse_radius_option(query, call, at);
    return 1;
}

/* Returns where the options start, or 0 after an error. */
static size_t parse_fixed_arguments(struct geo_query *query, struct call *call)
{
    bool stores = query->form == GEO_SEARCH_STORE;
    query->destination_at = stores ? 1 : 0;
    if (!call_find_typed(call, call->argv[stores ? 2 : 1], TYPE_ZSET, &query->source))
        return 0;
    if (query->form >= GEO_SEARCH)
        return stores ? 3 : 2;
    if (query->form == GEO_RADIUS)
        return geo_parse_place(call, 2, &query->region.centre) && parse_radius(query, call, 4)
                   ? FIRST_OPTION_BY_PLACE
                   : 0;
    return query->source.entry == NULL ||
                   (parse_member(query, call, 2) && parse_radius(query, call, 3))
               ? FIRST_OPTION_BY_MEMBER
               : 0;
}

static bool check_combination(const struct geo_query *query, struct call *call)
{
    bool is_search = query->form >= GEO_SEARCH;
    if (query->destination_at > 0 &&
        (query->with_distance || query->with_hash || query->with_place))
        reply_errorf(call->reply,
                     "ERR %s is not compatible with WITHDIST, WITHHASH and WITHCOORD options",
                     is_search ? "GEOSEARCHSTORE" : "STORE option in GEORADIUS");
    else if (is_search && !query->from_member && !query->from_place &&
             query->region.shape != REGION_POLYGON)
        reply_errorf(call->reply,
                     "ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for %.*s",
                     SLICE_FORMAT(call->argv[0]));
    else if (is_search && !query->has_shape)
        reply_errorf(call->reply, "ERR exactly one of BYRADIUS and BYBOX can be specified for %.*s",
                     SLICE_FORMAT(call->argv[0]));
    else if (query->takes_any && query->count == 0)
        reply_error(call->reply, "ERR the ANY argument requires COUNT argument");
    else
        return true;
    return false;
}

bool geo_query_parse(struct geo_query *query, struct call *call, enum geo_form form)
{
    *query = (struct geo_query){.form = form};
    size_t at = parse_fixed_arguments(query, call);
    if (at == 0)
        return false;
    while (at < call->argc) {
        size_t taken = parse_option(query, call, at);
        if (taken == 0)
            return false;
        at += taken;
    }
    if (query->count > 0 && !query->takes_any && query->order == GEO_UNORDERED)
        query->order = GEO_NEAREST_FIRST;
    return check_combination(query, call);
}

void geo_query_free(struct geo_query *query)
{
    buffer_free(&query->vertices);
}
