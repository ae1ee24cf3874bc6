#include "node/clients/diagnostics/top_keys.h"

#include "proto/memory.h"

#include <sys/param.h>

struct top_keys *top_keys_create(size_t count_max)
{
    struct top_keys *top = memory_zeroed(1, sizeof *top);
    top->count_max = count_max;
    return top;
}

void top_keys_destroy(struct top_keys *top)
{
    for (size_t i = 0; top != NULL && i < top->count; i++)
        buffer_free(&top->keys[i].name);
    free(top);
}

/* Raises no cell beyond the new estimate, which keeps the others' errors small. */
static uint64_t add_to_sketch(struct top_keys *top, uint64_t hash, uint64_t amount)
{
    uint64_t *cells[SKETCH_ROWS];
    uint64_t least = UINT64_MAX;
    for (size_t row = 0; row < SKETCH_ROWS; row++) {
        cells[row] = &top->sketch[row][(hash >> row * 64 / SKETCH_ROWS) % SKETCH_COLUMNS];
        least = MIN(least, *cells[row]);
    }
    for (size_t row = 0; row < SKETCH_ROWS; row++)
        *cells[row] = MAX(*cells[row], least + amount);
    return least + amount;
}

void top_keys_add(struct top_keys *top, struct slice name, uint64_t hash, uint64_t amount)
{
    uint64_t sum = add_to_sketch(top, hash, amount);
    if (top->count == top->count_max && sum <= top->keys[top->count - 1].sum)
        return;
    size_t place = 0;
    while (place < top->count && top->keys[place].hash != hash)
        place++;
    if (place == top->count) {
        top->count += top->count < top->count_max;
        place = top->count - 1;
        top->keys[place].name.len = 0;
        buffer_append(&top->keys[place].name,
                      (struct slice){name.data, MIN(name.len, TOP_KEY_LEN_MAX)});
    }
    struct top_key key = {hash, sum, top->keys[place].name};
    for (; place > 0 && top->keys[place - 1].sum < sum; place--)
        top->keys[place] = top->keys[place - 1];
    top->keys[place] = key;
}
