/* The cluster tests check the format against Redis. These check the edges of both directions. */
#include "proto/memory.h"
#include "proto/rdb/compress.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static size_t below(uint64_t *state, size_t limit)
{
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (*state >> 33) % limit;
}

/* Each block has exactly its size, so that the sanitizers see what goes past an end. */
static bool expands(struct slice bytes, struct slice text)
{
    char *copy = memcpy(memory_allocate(bytes.len), bytes.data, bytes.len);
    char *room = memory_allocate(text.len + EXPAND_SLACK_BYTES);
    bool is_same = compress_expand((struct slice){copy, bytes.len}, room, text.len) &&
                   memcmp(room, text.data, text.len) == 0;
    free(copy);
    free(room);
    return is_same;
}

static void any_text_comes_back_and_damage_stays_within_bounds(void **state)
{
    (void)state;
    uint64_t random = 1;
    struct compressor *compressor = memory_zeroed(1, sizeof *compressor);
    for (int round = 0; round < 3000; round++) {
        size_t len = 2 + below(&random, round % 100 == 0 ? 100000 : 700);
        size_t letters = 1 + below(&random, round % 2 == 0 ? 4 : 256);
        char *text = memory_allocate(len);
        for (size_t i = 0; i < len; i++)
            text[i] = (char)below(&random, letters);
        size_t cut = below(&random, len);
        char *room = memory_allocate(compress_room_needed(len));
        size_t packed_len = compress_piece(compressor, (struct slice){text, cut}, 0, room);
        packed_len += compress_piece(compressor, (struct slice){text, len}, cut, room + packed_len);
        struct slice original = {text, len};
        assert_true(expands((struct slice){room, packed_len}, original));
        assert_false(expands((struct slice){room, packed_len - 1}, original));
        assert_false(expands((struct slice){room, packed_len}, (struct slice){text, len - 1}));
        room[0] = (char)0xff; /* a copy from before the start */
        assert_false(expands((struct slice){room, packed_len}, original));
        free(text);
        free(room);
    }
    free(compressor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_text_comes_back_and_damage_stays_within_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
