/* Places on the earth, and the sorted-set scores that stand for them.
 *
 * A score interleaves the bits of a column and a row of a grid, 26 of each, so the cells of any
 * coarser grid are runs of scores. The constants and formulas give Redis's results to the bit. */
#pragma once

#include "proto/slice.h"

#define LONGITUDE_MAX 180.0
#define LATITUDE_MAX 85.05112878

enum {
    GEOHASH_LEN = 11,
    COVER_SPAN = 4, /* a cover is about so many cells across, at most */
    COVER_RUNS_MAX = (COVER_SPAN + 3) * (COVER_SPAN + 1),
};

/* In degrees. */
struct place {
    double longitude;
    double latitude;
};

enum region_shape {
    REGION_CIRCLE,
    REGION_BOX,     /* whose width is measured along each parallel */
    REGION_POLYGON, /* whose sides are straight in degrees, so none crosses longitude 180 */
};

struct region {
    struct place centre;
    enum region_shape shape;
    double half_width_m; /* both are a circle's radius */
    double half_height_m;
    const struct place *vertices;
    size_t vertex_count;

    /* Set by region_cover: no place inside is so many degrees from the centre. */
    double longitude_reach;
    double latitude_reach;
};

/* The scores from first up to, but without, end. */
struct score_run {
    uint64_t first;
    uint64_t end;
};

double place_score(struct place place);
/* The middle of the score's cell. Any number gives some place. */
struct place place_of_score(double score);
/* The standard geohash, whose grid reaches the poles. */
struct slice place_geohash(char room[GEOHASH_LEN], struct place place);
double place_distance_m(struct place from, struct place to);

/* Borrows the vertices. The centre lies in their mean direction from the middle of the earth. */
struct region region_of_polygon(const struct place *vertices, size_t count);
/* Ascending runs that hold the scores of all places in the region. Returns how many. */
size_t region_cover(struct region *region, struct score_run runs[COVER_RUNS_MAX]);
/* After region_cover. Lets region_holds turn down, at little cost, most places farther away. */
void region_narrow(struct region *region, double distance_m);
/* After region_cover. For a place inside, gives its distance from the centre. */
bool region_holds(const struct region *region, struct place place, double *distance_m);
