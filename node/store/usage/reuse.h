/* Learns from the traffic what a key is worth: the hits that it can be expected to bring for the
 * time that it takes up room, given how often it was used and how long ago. This is ranking by hit
 * density (Beckmann, Chen and Cidon, NSDI 2018), which here also learns from evicted keys. */
#pragma once

#include "proto/slice.h"

enum {
    TICKS_PER_TURNOVER = 64,
    COUNT_CLASSES = 8,
    AGE_CLASSES = 24,
};

struct key_history {
    unsigned count; /* of uses after the first */
    unsigned age;   /* ticks since the last */
};

/* A sample of a population of keys, by their histories. */
struct census {
    uint32_t counts[COUNT_CLASSES][AGE_CLASSES];
    size_t sample_size;
    size_t population;
};

struct reuse_model {
    float worth[COUNT_CLASSES][AGE_CLASSES];
    /* Since planned_tick. The caller fills in the censuses. */
    uint32_t new_hits[COUNT_CLASSES][AGE_CLASSES];
    struct census stored;
    struct census evicted;
    uint32_t planned_tick;

    /* Sums that fade: hits, and ticks that keys spent waiting for one. */
    double hits[COUNT_CLASSES][AGE_CLASSES];
    double waits[COUNT_CLASSES][AGE_CLASSES];
    /* For keys that were used only once, and fading fast. */
    double recent_hits;
    double recent_hits_expected;
};

/* Release with free(). */
struct reuse_model *reuse_create(uint32_t tick);
/* Works out the worths again, if enough has happened since the last time. */
void reuse_plan(struct reuse_model *model, uint32_t tick);

static inline unsigned count_class(unsigned count)
{
    static const uint8_t classes[] = {0, 1, 2, 3, 4, 4, 5, 5, 5, 5, 6,
                                      6, 6, 6, 6, 6, 6, 6, 6, 6, 7};
    return classes[count < sizeof classes ? count : sizeof classes - 1];
}

/* Two for each doubling. */
static inline unsigned age_class(unsigned age)
{
    unsigned shift = 30 - (unsigned)__builtin_clz(age | 2);
    unsigned class = 2 * shift + (age >> shift);
    return class < AGE_CLASSES ? class : AGE_CLASSES - 1;
}

static inline void reuse_note_hit(struct reuse_model *model, struct key_history history)
{
    model->new_hits[count_class(history.count)][age_class(history.age)]++;
}

static inline void census_add(struct census *census, struct key_history history)
{
    census->counts[count_class(history.count)][age_class(history.age)]++;
}

static inline float reuse_worth(const struct reuse_model *model, struct key_history history)
{
    return model->worth[count_class(history.count)][age_class(history.age)];
}
