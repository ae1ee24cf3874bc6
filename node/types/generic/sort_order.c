#include "node/types/generic/sort_order.h"

#include <endian.h>
#include <sys/param.h>

enum {
    INSERTION_COUNT_MAX = 12
};

#define SIGN_BIT (UINT64_C(1) << 63)

size_t sort_keep_text(struct sort_order *order, struct slice text)
{
    size_t place = order->texts.len;
    char *at = buffer_extend(&order->texts, sizeof(uint32_t) + text.len + 1);
    memcpy(at, &(uint32_t){(uint32_t)text.len}, sizeof(uint32_t));
    *slice_copy_to(at + sizeof(uint32_t), text) = '\0';
    return place;
}

struct slice sort_text(const struct sort_order *order, size_t place)
{
    uint32_t len;
    memcpy(&len, order->texts.data + place, sizeof len);
    return (struct slice){order->texts.data + place + sizeof len, len};
}

uint64_t sort_rank_of_number(double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return number < 0 ? ~bits : bits | SIGN_BIT;
}

uint64_t sort_rank_of_text(struct slice text)
{
    uint64_t prefix = 0;
    slice_copy_to((char *)&prefix, (struct slice){text.data, MIN(text.len, sizeof prefix)});
    return be64toh(prefix) >> 1 | SIGN_BIT;
}

static int break_tie(const struct sort_order *order, const struct sort_item *a,
                     const struct sort_item *b)
{
    int by_weight = order->compares_weights && a->rank != 0
                        ? slice_compare(sort_text(order, a->weight), sort_text(order, b->weight))
                        : 0;
    return by_weight != 0
               ? by_weight
               : slice_compare(sort_text(order, a->element), sort_text(order, b->element));
}

static inline bool precedes(const struct sort_order *order, const struct sort_item *a,
                            const struct sort_item *b)
{
    if (a->rank != b->rank)
        return (a->rank < b->rank) != order->is_descending;
    return (order->is_descending ? break_tie(order, b, a) : break_tie(order, a, b)) < 0;
}

static inline void swap(struct sort_item *a, struct sort_item *b)
{
    struct sort_item held = *a;
    *a = *b;
    *b = held;
}

/* Returns where the second part starts. Neither is empty. */
static size_t partition(const struct sort_order *order, struct sort_item *items, size_t low,
                        size_t high)
{
    swap(&items[low], &items[low + random_below(order->random, high - low)]);
    struct sort_item pivot = items[low];
    for (;; low++) {
        while (precedes(order, &items[low], &pivot))
            low++;
        while (precedes(order, &pivot, &items[--high]))
            continue;
        if (low >= high)
            return high + 1;
        swap(&items[low], &items[high]);
    }
}

static void sort_by_insertion(const struct sort_order *order, struct sort_item *items, size_t count)
{
    for (size_t next = 1; next < count; next++) {
        struct sort_item item = items[next];
        size_t place = next;
        for (; place > 0 && precedes(order, &item, &items[place - 1]); place--)
            items[place] = items[place - 1];
        items[place] = item;
    }
}

struct span {
    size_t low;
    size_t high;
};

/* Quicksort, whose pivots no client can foresee. The larger part waits, so few ever do. */
void sort_items(const struct sort_order *order, struct sort_item *items, size_t count, size_t first,
                size_t end)
{
    struct span waiting[64] = {{0, count}};
    for (size_t waiting_count = 1; waiting_count > 0;) {
        struct span span = waiting[--waiting_count];
        if (span.high <= first || span.low >= end)
            continue;
        if (span.high - span.low <= INSERTION_COUNT_MAX) {
            sort_by_insertion(order, items + span.low, span.high - span.low);
            continue;
        }
        size_t middle = partition(order, items, span.low, span.high);
        bool first_is_larger = middle - span.low > span.high - middle;
        waiting[waiting_count + !first_is_larger] = (struct span){span.low, middle};
        waiting[waiting_count + first_is_larger] = (struct span){middle, span.high};
        waiting_count += 2;
    }
}
