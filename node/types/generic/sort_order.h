/* Putting SORT's elements in order. */
#pragma once

#include "node/store/table/random.h"
#include "proto/buffer.h"

struct sort_item {
    uint64_t rank;  /* decides, unless it is equal; 0 is for what has no text to be sorted by */
    size_t element; /* places in the texts */
    size_t weight;
};

struct sort_order {
    struct buffer texts;   /* each after its length */
    bool compares_weights; /* and not the elements, so items can be equal */
    bool is_stable;        /* equal items keep their order */
    bool is_descending;
    struct random *random;
};

/* Keeps a copy, followed by a NUL, and returns its place. */
size_t sort_keep_text(struct sort_order *order, struct slice text);
/* Valid until another is kept. */
struct slice sort_text(const struct sort_order *order, size_t place);

uint64_t sort_rank_of_number(double number);
uint64_t sort_rank_of_text(struct slice text);

/* Puts in their places at least the items that belong from first to before end. */
void sort_items(const struct sort_order *order, struct sort_item *items, size_t count, size_t first,
                size_t end);
