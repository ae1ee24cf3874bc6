#include "node/types/zset/geo_text.h"

#include "proto/number.h"

#include <math.h>

bool geo_parse_place(struct call *call, size_t position, struct place *place)
{
    if (!call_double(call, position, &place->longitude) ||
        !call_double(call, position + 1, &place->latitude))
        return false;
    if (fabs(place->longitude) <= LONGITUDE_MAX && fabs(place->latitude) <= LATITUDE_MAX)
        return true;
    reply_errorf(call->reply, "ERR invalid longitude,latitude pair %f,%f", place->longitude,
                 place->latitude);
    return false;
}

bool geo_parse_unit(struct call *call, size_t position, double *unit_m)
{
    static const struct {
        const char *name;
        double metres;
    } units[] = {{"m", 1}, {"km", 1000}, {"ft", 0.3048}, {"mi", 1609.34}};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        *unit_m = units[i].metres;
        if (slice_is(call->argv[position], units[i].name))
            return true;
    }
    return call_fail(call, "ERR unsupported unit provided. please use M, KM, FT, MI");
}

static void reply_degrees(struct reply *reply, double degrees)
{
    enum {
        DECIMALS = 17
    };
    char room[NUMBER_TEXT_MAX];
    struct slice text = number_format_decimals(room, degrees, DECIMALS);
    while (room[text.len - 1] == '0')
        text.len--;
    text.len -= room[text.len - 1] == '.';
    reply_double_text(reply, text);
}

void geo_reply_place(struct reply *reply, struct place place)
{
    reply_array(reply, 2);
    reply_degrees(reply, place.longitude);
    reply_degrees(reply, place.latitude);
}

void geo_reply_distance(struct reply *reply, double distance)
{
    enum {
        DECIMALS = 4
    };
    char room[NUMBER_TEXT_MAX];
    reply_bulk(reply, number_format_decimals(room, distance, DECIMALS));
}
