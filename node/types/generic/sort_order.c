#include "node/types/generic/sort_order.h"

#include <endian.h>
#include <sys/param.h>

enum {
    INSERTION_COUNT_MAX = 6,
    NINTHER_COUNT_MIN = 41,
    FORESEEABLE_DEPTH_MAX = 48,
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
    if (!order->compares_weights)
        return slice_compare(sort_text(order, a->element), sort_text(order, b->element));
    return a->rank != 0 ? slice_compare(sort_text(order, a->weight), sort_text(order, b->weight))
                        : 0;
}

static inline int compare(const struct sort_order *order, const struct sort_item *a,
                          const struct sort_item *b)
{
    if (a->rank != b->rank)
        return (a->rank < b->rank) != order->is_descending ? -1 : 1;
    int tie = order->is_descending ? break_tie(order, b, a) : break_tie(order, a, b);
    /* Texts are kept in the order in which they came. */
    return tie != 0 || !order->is_stable ? tie
                                         : (a->element > b->element) - (a->element < b->element);
}

static inline void swap(struct sort_item *a, struct sort_item *b)
{
    struct sort_item held = *a;
    *a = *b;
    *b = held;
}

static void swap_runs(struct sort_item *a, struct sort_item *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        swap(&a[i], &b[i]);
}

static struct sort_item *median(const struct sort_order *order, struct sort_item *a,
                                struct sort_item *b, struct sort_item *c)
{
    bool rises = compare(order, a, b) < 0;
    if (rises ? compare(order, b, c) < 0 : compare(order, b, c) > 0)
        return b;
    return (compare(order, a, c) < 0) == rises ? c : a;
}

static struct sort_item *choose_pivot(const struct sort_order *order, struct sort_item *items,
                                      size_t count)
{
    struct sort_item *middle = &items[count / 2];
    struct sort_item *last = &items[count - 1];
    size_t step = count / 8;
    if (count == INSERTION_COUNT_MAX + 1)
        return middle;
    if (count < NINTHER_COUNT_MIN)
        return median(order, items, middle, last);
    return median(order, median(order, items, items + step, items + 2 * step),
                  median(order, middle - step, middle, middle + step),
                  median(order, last - 2 * step, last - step, last));
}

/* About the first item. Those equal to it gather at both ends, and then move to the middle. */
static void partition(const struct sort_order *order, struct sort_item *items, size_t count,
                      size_t *less_count, size_t *greater_count)
{
    const struct sort_item pivot = items[0];
    size_t equal_low = 1, low = 1, high = count - 1, equal_high = count - 1;
    for (int side;; swap(&items[low++], &items[high--])) {
        for (; low <= high && (side = compare(order, &items[low], &pivot)) <= 0; low++) {
            if (side == 0)
                swap(&items[equal_low++], &items[low]);
        }
        for (; low <= high && (side = compare(order, &items[high], &pivot)) >= 0; high--) {
            if (side == 0)
                swap(&items[equal_high--], &items[high]);
        }
        if (low > high)
            break;
    }
    *less_count = low - equal_low;
    *greater_count = equal_high - high;
    size_t moved = MIN(equal_low, *less_count);
    swap_runs(items, items + low - moved, moved);
    moved = MIN(count - 1 - equal_high, *greater_count);
    swap_runs(items + low, items + count - moved, moved);
}

static void sort_by_insertion(const struct sort_order *order, struct sort_item *items, size_t count)
{
    for (size_t next = 1; next < count; next++) {
        struct sort_item item = items[next];
        size_t place = next;
        for (; place > 0 && compare(order, &item, &items[place - 1]) < 0; place--)
            items[place] = items[place - 1];
        items[place] = item;
    }
}

struct span {
    size_t low;
    size_t high;
    size_t depth;
};

/* Bentley and McIlroy's quicksort, with their constants, so that equal items end where they do in
 * Redis. Input that is made to defeat it meets pivots that no client can foresee. The larger part
 * waits, so few ever do. */
void sort_items(const struct sort_order *order, struct sort_item *items, size_t count, size_t first,
                size_t end)
{
    struct span waiting[64] = {{0, count, 0}};
    for (size_t waiting_count = 1; waiting_count > 0;) {
        struct span span = waiting[--waiting_count];
        struct sort_item *part = items + span.low;
        size_t len = span.high - span.low;
        if (span.high <= first || span.low >= end)
            continue;
        if (len <= INSERTION_COUNT_MAX) {
            sort_by_insertion(order, part, len);
            continue;
        }
        swap(part, span.depth < FORESEEABLE_DEPTH_MAX ? choose_pivot(order, part, len)
                                                      : &part[random_below(order->random, len)]);
        size_t less_count, greater_count;
        partition(order, part, len, &less_count, &greater_count);
        bool first_is_larger = less_count > greater_count;
        waiting[waiting_count + !first_is_larger] =
            (struct span){span.low, span.low + less_count, span.depth + 1};
        waiting[waiting_count + first_is_larger] =
            (struct span){span.high - greater_count, span.high, span.depth + 1};
        waiting_count += 2;
    }
}
