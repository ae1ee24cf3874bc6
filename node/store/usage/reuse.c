#include "node/store/usage/reuse.h"

#include "proto/memory.h"

#include <math.h>

enum {
    PLAN_TICKS = 4,
    PLAN_SAMPLE_MIN = 512,
};

static const double KEPT_PER_PLAN = 0.95;
/* What is assumed counts as much as this many hits that were seen. */
static const double ASSUMED_HITS = 3;
/* While nothing is hit at all, as in a long scan, a key that was once in use is the better bet. */
static const double USED_KEY_WORTH = 1e-4;
static const double USED_KEY_HALVING_TICKS = 16 * TICKS_PER_TURNOVER;
/* A key has no chance to be hit if it goes in the tick in which it came. */
static const float FRESH_KEY_WORTH = 1e3F;

static double first_age(unsigned age_class)
{
    return age_class < 2 ? age_class : (2 + age_class % 2) << (age_class / 2 - 1);
}

/* Hits for each tick of waiting. Without evidence, more for more uses and less with age. */
static double hit_rate(const struct reuse_model *model, unsigned count, unsigned age)
{
    double assumed = 0.2 * (count + 1) / ((first_age(age) + first_age(age + 1)) / 2 + 6);
    return (model->hits[count][age] + ASSUMED_HITS) /
           (model->waits[count][age] + ASSUMED_HITS / assumed);
}

/* A key is worth the best ratio of hits to ticks that any choice of when to give up on it has. */
static void rate_count_class(struct reuse_model *model, unsigned count)
{
    double rates[AGE_CLASSES];
    double hit_chances[AGE_CLASSES];
    for (unsigned age = 1; age < AGE_CLASSES; age++) {
        rates[age] = hit_rate(model, count, age);
        hit_chances[age] = -expm1(-rates[age] * (first_age(age + 1) - first_age(age)));
    }
    double scan_factor =
        fmin(1, (model->recent_hits + ASSUMED_HITS) / (model->recent_hits_expected + ASSUMED_HITS));
    model->worth[count][0] = FRESH_KEY_WORTH * (float)(count + 1);
    for (unsigned age = 1; age < AGE_CLASSES; age++) {
        double still_waiting = 1;
        double hits = 0;
        double ticks = 0;
        double best = 0;
        for (unsigned last = age; last < AGE_CLASSES; last++) {
            double new_hits = still_waiting * hit_chances[last];
            still_waiting -= new_hits;
            hits += new_hits;
            ticks += new_hits / rates[last];
            best = hits > best * ticks ? hits / ticks : best;
        }
        double floor =
            USED_KEY_WORTH * (1 + count / 4.0) / (1 + first_age(age) / USED_KEY_HALVING_TICKS);
        model->worth[count][age] = (float)(count == 0 ? best * scan_factor : best + floor);
    }
}

struct reuse_model *reuse_create(uint32_t tick)
{
    struct reuse_model *model = memory_zeroed(1, sizeof *model);
    model->planned_tick = tick;
    for (unsigned count = 0; count < COUNT_CLASSES; count++)
        rate_count_class(model, count);
    return model;
}

static double census_estimate(const struct census *census, unsigned count, unsigned age)
{
    if (census->sample_size == 0)
        return 0;
    return (double)census->counts[count][age] * (double)census->population /
           (double)census->sample_size;
}

void reuse_plan(struct reuse_model *model, uint32_t tick)
{
    double ticks = tick - model->planned_tick;
    if (ticks < PLAN_TICKS || model->stored.sample_size < PLAN_SAMPLE_MIN)
        return;
    double kept = pow(KEPT_PER_PLAN, ticks / PLAN_TICKS);
    model->recent_hits /= 2;
    model->recent_hits_expected /= 2;
    for (unsigned count = 0; count < COUNT_CLASSES; count++) {
        for (unsigned age = 1; age < AGE_CLASSES; age++) {
            double waits = ticks * (census_estimate(&model->stored, count, age) +
                                    census_estimate(&model->evicted, count, age));
            model->hits[count][age] = model->hits[count][age] * kept + model->new_hits[count][age];
            model->waits[count][age] = model->waits[count][age] * kept + waits;
            if (count == 0) {
                model->recent_hits += model->new_hits[count][age];
                model->recent_hits_expected += waits * hit_rate(model, count, age);
            }
        }
        rate_count_class(model, count);
    }
    memset(model->new_hits, 0, sizeof model->new_hits);
    model->stored = model->evicted = (struct census){0};
    model->planned_tick = tick;
}
