/* Geo commands on named members. Searches are in geo_search_commands.c. */
#include "node/types/zset/commands.h"
#include "node/types/zset/geo_text.h"
#include "node/types/zset/scoring.h"
#include "node/types/zset/zset.h"

static void cmd_geoadd(struct call *call)
{
    const unsigned exclusive = SCORING_NX | SCORING_XX;
    struct scoring scoring = {0};
    size_t first = scoring_parse(&scoring, call, exclusive | SCORING_CH);
    if (first == call->argc || (call->argc - first) % 3 != 0 ||
        (scoring.options & exclusive) == exclusive) {
        call_fail(call, ERR_SYNTAX);
        return;
    }
    struct place place = {0};
    for (size_t at = first; at < call->argc; at += 3) {
        if (!geo_parse_place(call, at, &place))
            return;
    }
    if (!scoring_begin(&scoring, call))
        return;
    for (size_t at = first; at < call->argc; at += 3) {
        if (call->argc - first > 3)
            geo_parse_place(call, at, &place);
        double score = place_score(place);
        scoring_apply(&scoring, call->argv[at + 2], &score, at + 3 == call->argc);
    }
    scoring_end(&scoring, call);
}

static void reply_geohash(struct reply *reply, struct place place)
{
    char room[GEOHASH_LEN];
    reply_bulk(reply, place_geohash(room, place));
}

static void reply_places(struct call *call, void (*reply_found)(struct reply *, struct place),
                         void (*reply_absent)(struct reply *))
{
    struct key_ref ref;
    if (!call_find_typed(call, call->argv[1], TYPE_ZSET, &ref))
        return;
    reply_array(call->reply, call->argc - 2);
    for (size_t i = 2; i < call->argc; i++) {
        double score;
        if (zset_score(ref.entry, call->argv[i], &score))
            reply_found(call->reply, place_of_score(score));
        else
            reply_absent(call->reply);
    }
}

static void cmd_geopos(struct call *call)
{
    reply_places(call, geo_reply_place, reply_null_array);
}

static void cmd_geohash(struct call *call)
{
    reply_places(call, reply_geohash, reply_null);
}

static void cmd_geodist(struct call *call)
{
    if (call->argc > 5) {
        call_fail(call, ERR_SYNTAX);
        return;
    }
    double unit_m = 1;
    struct key_ref ref;
    if ((call->argc == 5 && !geo_parse_unit(call, 4, &unit_m)) ||
        !call_find_typed(call, call->argv[1], TYPE_ZSET, &ref))
        return;
    double from;
    double to;
    if (zset_score(ref.entry, call->argv[2], &from) && zset_score(ref.entry, call->argv[3], &to))
        geo_reply_distance(call->reply,
                           place_distance_m(place_of_score(from), place_of_score(to)) / unit_m);
    else
        reply_null(call->reply);
}

static const struct command rows[] = {
    {"geoadd", cmd_geoadd, -5, CMD_WRITE | CMD_GROWS | CMD_BRIEF, ONE_KEY(KEY_WRITE),
     "key [NX|XX] [CH] longitude latitude member [longitude latitude member ...]",
     .summary = "Adds places to a sorted set, or moves them.", .member_at = 4},
    {"geopos", cmd_geopos, -2, CMD_READ | CMD_BRIEF, ONE_KEY(KEY_READ), "key [member [member ...]]",
     .summary = "Returns the longitudes and latitudes of members."},
    {"geohash", cmd_geohash, -2, CMD_READ | CMD_BRIEF, ONE_KEY(KEY_READ),
     "key [member [member ...]]", .summary = "Returns the geohashes of members."},
    {"geodist", cmd_geodist, -4, CMD_READ | CMD_BRIEF, ONE_KEY(KEY_READ),
     "key member1 member2 [M|KM|FT|MI]", .summary = "Returns the distance between two members."},
    {0},
};

const struct command_family geo_commands = {&GROUP_GEO, rows};
