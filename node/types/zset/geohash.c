#include "node/types/zset/geohash.h"

#include <math.h>

#define EARTH_RADIUS_M 6372797.560856
#define RADIANS_PER_DEGREE (M_PI / 180.0)
/* Added to a region's reach, against rounding. */
#define SLACK_DEGREES 1e-6

enum {
    GRID_BITS = 26,
    GRID_CELLS = 1 << GRID_BITS
};

/* Masks of every other run of 1, 2, 4, 8, 16 and 32 bits. */
static const uint64_t ALTERNATE_RUNS[] = {0x5555555555555555, 0x3333333333333333,
                                          0x0f0f0f0f0f0f0f0f, 0x00ff00ff00ff00ff,
                                          0x0000ffff0000ffff, 0x00000000ffffffff};

/* Moves bit i to bit 2i. */
static inline uint64_t spread_bits(uint64_t bits)
{
#pragma GCC unroll 5
    for (int round = 4; round >= 0; round--)
        bits = (bits | bits << (1 << round)) & ALTERNATE_RUNS[round];
    return bits;
}

static inline uint32_t even_bits(uint64_t bits)
{
    bits &= ALTERNATE_RUNS[0];
#pragma GCC unroll 5
    for (int round = 0; round <= 4; round++)
        bits = (bits | bits >> (1 << round)) & ALTERNATE_RUNS[round + 1];
    return (uint32_t)bits;
}

static inline uint64_t interleave(uint32_t column, uint32_t row)
{
    return spread_bits(column) << 1 | spread_bits(row);
}

static inline double clamp(double degrees, double limit)
{
    return degrees > limit ? limit : degrees < -limit ? -limit : degrees;
}

/* The upper limit itself lies in a cell of its own, just past the grid. */
static inline uint32_t cell_of(double degrees, double limit)
{
    return (uint32_t)((clamp(degrees, limit) + limit) / (2 * limit) * GRID_CELLS);
}

static inline double middle_of_cell(uint32_t cell, double limit)
{
    double low = -limit + (double)cell / GRID_CELLS * (2 * limit);
    double high = -limit + ((double)cell + 1) / GRID_CELLS * (2 * limit);
    return clamp((low + high) / 2, limit);
}

double place_score(struct place place)
{
    return (double)interleave(cell_of(place.longitude, LONGITUDE_MAX),
                              cell_of(place.latitude, LATITUDE_MAX));
}

struct place place_of_score(double score)
{
    uint64_t bits = fabs(score) < 0x1p63 ? (uint64_t)(int64_t)score : 0;
    return (struct place){middle_of_cell(even_bits(bits >> 1), LONGITUDE_MAX),
                          middle_of_cell(even_bits(bits), LATITUDE_MAX)};
}

struct slice place_geohash(char room[GEOHASH_LEN], struct place place)
{
    enum {
        DIGIT_BITS = 5
    };
    static const char digits[] = "0123456789bcdefghjkmnpqrstuvwxyz";
    uint64_t bits =
        interleave(cell_of(place.longitude, LONGITUDE_MAX), cell_of(place.latitude, 90));
    for (int i = 0; i < GEOHASH_LEN - 1; i++)
        room[i] = digits[bits >> (2 * GRID_BITS - DIGIT_BITS * (i + 1)) & ((1 << DIGIT_BITS) - 1)];
    room[GEOHASH_LEN - 1] = digits[0];
    return (struct slice){room, GEOHASH_LEN};
}

static inline double meridian_distance_m(double from_latitude, double to_latitude)
{
    return EARTH_RADIUS_M *
           fabs(to_latitude * RADIANS_PER_DEGREE - from_latitude * RADIANS_PER_DEGREE);
}

/* The haversine formula. */
double place_distance_m(struct place from, struct place to)
{
    double across =
        sin((to.longitude * RADIANS_PER_DEGREE - from.longitude * RADIANS_PER_DEGREE) / 2);
    if (across == 0)
        return meridian_distance_m(from.latitude, to.latitude);
    double from_radians = from.latitude * RADIANS_PER_DEGREE;
    double to_radians = to.latitude * RADIANS_PER_DEGREE;
    double along = sin((to_radians - from_radians) / 2);
    double haversine = along * along + cos(from_radians) * cos(to_radians) * across * across;
    return 2 * EARTH_RADIUS_M * asin(sqrt(haversine < 1 ? haversine : 1));
}

static double longitude_reach(const struct region *region)
{
    /* A circle is widest where meridians touch it, a box on its parallel nearest to a pole. */
    bool is_box = region->shape == REGION_BOX;
    double halves = is_box ? 2 : 1;
    double latitude = fabs(region->centre.latitude) + (is_box ? region->latitude_reach : 0);
    double angle = region->half_width_m / EARTH_RADIUS_M / halves;
    if (angle >= M_PI_2)
        return LONGITUDE_MAX;
    double sine = sin(angle) / cos(clamp(latitude, LATITUDE_MAX) * RADIANS_PER_DEGREE);
    return sine < 1 ? halves * asin(sine) / RADIANS_PER_DEGREE + SLACK_DEGREES : LONGITUDE_MAX;
}

struct region region_of_polygon(const struct place *vertices, size_t count)
{
    double x = 0, y = 0, z = 0;
    for (size_t i = 0; i < count; i++) {
        double longitude = vertices[i].longitude * RADIANS_PER_DEGREE;
        double latitude = vertices[i].latitude * RADIANS_PER_DEGREE;
        x += cos(latitude) * cos(longitude);
        y += cos(latitude) * sin(longitude);
        z += sin(latitude);
    }
    struct place centre = {atan2(y, x) / RADIANS_PER_DEGREE,
                           atan2(z, sqrt(x * x + y * y)) / RADIANS_PER_DEGREE};
    return (struct region){centre, REGION_POLYGON, .vertices = vertices, .vertex_count = count};
}

static void set_polygon_reach(struct region *region)
{
    double across = 0, along = 0;
    for (size_t i = 0; i < region->vertex_count; i++) {
        across = fmax(across, fabs(region->vertices[i].longitude - region->centre.longitude));
        along = fmax(along, fabs(region->vertices[i].latitude - region->centre.latitude));
    }
    region->longitude_reach = fmin(across + SLACK_DEGREES, LONGITUDE_MAX);
    region->latitude_reach = along + SLACK_DEGREES;
}

/* Inside, a line due east crosses an odd number of sides. */
static bool polygon_holds(const struct region *region, struct place place)
{
    size_t crossings = 0;
    struct place from = region->vertices[region->vertex_count - 1];
    for (size_t i = 0; i < region->vertex_count; from = region->vertices[i++]) {
        struct place to = region->vertices[i];
        if ((from.latitude > place.latitude) == (to.latitude > place.latitude))
            continue;
        double share = (place.latitude - to.latitude) / (from.latitude - to.latitude);
        crossings += place.longitude < to.longitude + share * (from.longitude - to.longitude);
    }
    return crossings % 2 == 1;
}

static void set_reach(struct region *region)
{
    if (region->shape == REGION_POLYGON) {
        set_polygon_reach(region);
        return;
    }
    region->latitude_reach =
        region->half_height_m / EARTH_RADIUS_M / RADIANS_PER_DEGREE + SLACK_DEGREES;
    region->longitude_reach = longitude_reach(region);
}

void region_narrow(struct region *region, double distance_m)
{
    struct region circle = {
        .centre = region->centre, .half_width_m = distance_m, .half_height_m = distance_m};
    set_reach(&circle);
    region->latitude_reach = fmin(region->latitude_reach, circle.latitude_reach);
    region->longitude_reach = fmin(region->longitude_reach, circle.longitude_reach);
}

struct cover {
    unsigned shift; /* from the finest grid to the cover's */
    uint32_t first_row;
    uint32_t last_row;
    struct score_run *runs;
    size_t count;
};

/* Keeps the runs in order. */
static void cover_columns(struct cover *cover, double west, double east)
{
    uint32_t last_column = cell_of(east, LONGITUDE_MAX) >> cover->shift;
    for (uint32_t column = cell_of(west, LONGITUDE_MAX) >> cover->shift; column <= last_column;
         column++) {
        for (uint32_t row = cover->first_row; row <= cover->last_row; row++) {
            uint64_t cell = interleave(column, row);
            struct score_run run = {cell << 2 * cover->shift, (cell + 1) << 2 * cover->shift};
            size_t at = cover->count++;
            for (; at > 0 && cover->runs[at - 1].first > run.first; at--)
                cover->runs[at] = cover->runs[at - 1];
            cover->runs[at] = run;
        }
    }
}

static size_t join_runs(struct score_run *runs, size_t count)
{
    size_t last = 0;
    for (size_t i = 1; i < count; i++) {
        if (runs[i].first <= runs[last].end)
            runs[last].end = runs[i].end;
        else
            runs[++last] = runs[i];
    }
    return last + 1;
}

size_t region_cover(struct region *region, struct score_run runs[COVER_RUNS_MAX])
{
    struct place centre = region->centre;
    set_reach(region);
    double west = centre.longitude - region->longitude_reach;
    double east = centre.longitude + region->longitude_reach;

    double share_of_grid = fmax(region->longitude_reach / LONGITUDE_MAX,
                                fmin(region->latitude_reach / LATITUDE_MAX, 1));
    struct cover cover = {.runs = runs};
    while ((double)(COVER_SPAN << cover.shift) <= share_of_grid * GRID_CELLS + 1)
        cover.shift++;
    cover.first_row =
        cell_of(centre.latitude - region->latitude_reach, LATITUDE_MAX) >> cover.shift;
    cover.last_row = cell_of(centre.latitude + region->latitude_reach, LATITUDE_MAX) >> cover.shift;

    cover_columns(&cover, west, east);
    if (west <= -LONGITUDE_MAX)
        cover_columns(&cover, west + 2 * LONGITUDE_MAX, LONGITUDE_MAX);
    else if (east >= LONGITUDE_MAX)
        cover_columns(&cover, -LONGITUDE_MAX, east - 2 * LONGITUDE_MAX);
    return join_runs(runs, cover.count);
}

bool region_holds(const struct region *region, struct place place, double *distance_m)
{
    struct place centre = region->centre;
    double across = fabs(place.longitude - centre.longitude);
    if (fabs(place.latitude - centre.latitude) > region->latitude_reach ||
        (across > region->longitude_reach && 2 * LONGITUDE_MAX - across > region->longitude_reach))
        return false;
    if (region->shape == REGION_POLYGON && !polygon_holds(region, place))
        return false;
    if (region->shape == REGION_BOX &&
        (meridian_distance_m(place.latitude, centre.latitude) > region->half_height_m ||
         place_distance_m(place, (struct place){centre.longitude, place.latitude}) >
             region->half_width_m))
        return false;
    *distance_m = place_distance_m(centre, place);
    return region->shape != REGION_CIRCLE || *distance_m <= region->half_width_m;
}
