/* Commands that find the members in a circle, box or polygon. */
#include "node/types/members/commands/member_buffer.h"
#include "node/types/zset/commands.h"
#include "node/types/zset/geo_query.h"
#include "node/types/zset/zset.h"

#include <math.h>
#include <sys/param.h>

/* A match is kept with its distance as the score, negated for the farthest first, and with its
 * own score as the note. */
struct search {
    struct geo_query query;
    struct member_buffer matches;
    double worst_score; /* with COUNT: enough matches are at least as good as this */
};

static inline bool has_enough(const struct search *search)
{
    return search->query.takes_any && member_buffer_count(&search->matches) == search->query.count;
}

static inline double order_sign(const struct geo_query *query)
{
    return query->order == GEO_FARTHEST_FIRST ? -1 : 1;
}

/* Many matches and a small COUNT then cost no sort of them all. */
static void drop_the_worst(struct search *search)
{
    size_t wanted = search->query.count;
    if (wanted == 0 || member_buffer_count(&search->matches) / 2 < wanted)
        return;
    member_buffer_sort(&search->matches);
    member_buffer_cut(&search->matches, wanted);
    search->worst_score = member_buffer_at(&search->matches, wanted - 1)->score;
    if (search->query.order == GEO_NEAREST_FIRST)
        region_narrow(&search->query.region, search->worst_score);
}

static void consider(void *context, const struct member *member)
{
    struct search *search = context;
    double distance_m;
    if (has_enough(search) ||
        !region_holds(&search->query.region, place_of_score(member->score), &distance_m))
        return;
    double score = order_sign(&search->query) * distance_m;
    if (score > search->worst_score)
        return;
    member_buffer_add(&search->matches, member->name, score)->note = (uint64_t)member->score;
    drop_the_worst(search);
}

static size_t rank_of_score(const struct entry *entry, uint64_t score)
{
    return zset_count_before(entry, &(struct probe){.kind = PROBE_SCORE, .score = (double)score});
}

static void find_matches(struct search *search)
{
    enum {
        BATCH = 128 /* members considered before asking whether ANY has enough */
    };
    const struct entry *entry = search->query.source.entry;
    struct score_run runs[COVER_RUNS_MAX];
    size_t run_count = region_cover(&search->query.region, runs);
    for (size_t i = 0; i < run_count && !has_enough(search); i++) {
        size_t end = rank_of_score(entry, runs[i].end);
        for (size_t rank = rank_of_score(entry, runs[i].first); rank < end && !has_enough(search);
             rank += BATCH)
            zset_each(entry, (struct rank_range){rank, MIN(BATCH, end - rank), false}, consider,
                      search);
    }
}

static inline double distance_of(const struct geo_query *query, const struct buffered_member *match)
{
    return order_sign(query) * match->score / query->unit_m;
}

static void reply_matches(const struct search *search, struct reply *reply)
{
    const struct geo_query *query = &search->query;
    size_t detail_count = (size_t)query->with_distance + query->with_hash + query->with_place;
    reply_array(reply, member_buffer_count(&search->matches));
    for (size_t i = 0; i < member_buffer_count(&search->matches); i++) {
        const struct buffered_member *match = member_buffer_at(&search->matches, i);
        if (detail_count > 0)
            reply_array(reply, 1 + detail_count);
        reply_bulk(reply, member_buffer_name(&search->matches, match));
        if (query->with_distance)
            geo_reply_distance(reply, distance_of(query, match));
        if (query->with_hash)
            reply_integer(reply, (int64_t)match->note);
        if (query->with_place)
            geo_reply_place(reply, place_of_score((double)match->note));
    }
}

static void store_matches(struct search *search, struct call *call)
{
    const struct geo_query *query = &search->query;
    for (size_t i = 0; i < member_buffer_count(&search->matches); i++) {
        struct buffered_member *match = member_buffer_at(&search->matches, i);
        match->score = query->stores_distance ? distance_of(query, match) : (double)match->note;
    }
    member_buffer_store(&search->matches, call, call->argv[query->destination_at], TYPE_ZSET,
                        query->form == GEO_SEARCH_STORE ? EVENT_GEOSEARCHSTORE
                                                        : EVENT_GEORADIUSSTORE);
}

static void run_search(struct call *call, enum geo_form form)
{
    struct search search = {.worst_score = INFINITY};
    const struct geo_query *query = &search.query;
    if (!geo_query_parse(&search.query, call, form)) {
        geo_query_free(&search.query);
        return;
    }
    if (query->source.entry != NULL)
        find_matches(&search);
    if (query->order != GEO_UNORDERED)
        member_buffer_sort(&search.matches);
    if (query->count > 0)
        member_buffer_cut(&search.matches, query->count);
    if (query->destination_at > 0)
        store_matches(&search, call);
    else
        reply_matches(&search, call->reply);
    member_buffer_free(&search.matches);
    geo_query_free(&search.query);
}

static void cmd_georadius(struct call *call)
{
    run_search(call, GEO_RADIUS);
}

static void cmd_georadiusbymember(struct call *call)
{
    run_search(call, GEO_RADIUS_BY_MEMBER);
}

static void cmd_geosearch(struct call *call)
{
    run_search(call, GEO_SEARCH);
}

static void cmd_geosearchstore(struct call *call)
{
    run_search(call, GEO_SEARCH_STORE);
}

#define UNIT " <M|KM|FT|MI>"
#define WITH " [WITHCOORD] [WITHDIST] [WITHHASH]"
#define ORDER " [ASC|DESC] [COUNT count [ANY]]"
#define STORE " [STORE key|STOREDIST key]"
#define AROUND_PLACE "key longitude latitude radius" UNIT WITH ORDER
#define AROUND_MEMBER "key member radius" UNIT WITH ORDER
#define REGION                                                                 \
    " [FROMMEMBER member|FROMLONLAT longitude latitude] <BYRADIUS radius" UNIT \
    "|BYBOX width height" UNIT                                                 \
    "|BYPOLYGON num-vertices longitude latitude [longitude latitude ...]>"

static const struct command rows[] = {
    {"geosearch", cmd_geosearch, -7, CMD_READ, ONE_KEY(KEY_READ), "key" REGION ORDER WITH,
     .summary = "Returns the members in a circle, box or polygon."},
    {"geosearchstore", cmd_geosearchstore, -8, CMD_WRITE | CMD_GROWS,
     TWO_KEYS(KEY_OVERWRITE, KEY_READ), "destination source" REGION ORDER " [STOREDIST]",
     .summary = "Stores the members in a circle, box or polygon."},
    {"georadius", cmd_georadius, -6, CMD_WRITE | CMD_GROWS, ONE_KEY(KEY_READ), AROUND_PLACE STORE,
     .summary = "Returns or stores the members near a place.",
     .find_keys = geo_query_find_destinations},
    {"georadius_ro", cmd_georadius, -6, CMD_READ, ONE_KEY(KEY_READ), AROUND_PLACE,
     .summary = "Returns the members near a place."},
    {"georadiusbymember", cmd_georadiusbymember, -5, CMD_WRITE | CMD_GROWS, ONE_KEY(KEY_READ),
     AROUND_MEMBER STORE, .summary = "Returns or stores the members near a member.",
     .find_keys = geo_query_find_destinations},
    {"georadiusbymember_ro", cmd_georadiusbymember, -5, CMD_READ, ONE_KEY(KEY_READ), AROUND_MEMBER,
     .summary = "Returns the members near a member."},
    {0},
};

const struct command_family geo_search_commands = {&GROUP_GEO, rows};
