/* The cluster tests compare slots with Redis's. This tries every length, and braces everywhere. */
#include "proto/slots.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static unsigned slot_bit_by_bit(struct slice key)
{
    struct slice hashed = key_hash_tag(key).len > 0 ? key_hash_tag(key) : key;
    unsigned crc = 0;
    for (size_t i = 0; i < 8 * hashed.len; i++) {
        unsigned bit = (uint8_t)hashed.data[i / 8] >> (7 - i % 8) & 1;
        crc = crc << 1 ^ ((crc >> 15 & 1) != bit ? 0x1021 : 0);
    }
    return crc % SLOT_COUNT;
}

static void the_check_value_of_the_crc_holds(void **state)
{
    (void)state;
    assert_int_equal(slot_of_key(SLICE("123456789")), 0x31c3);
    assert_int_equal(slot_of_key(SLICE("a{123456789}{b}")), 0x31c3);
}

static void any_key_has_the_slot_of_the_definition(void **state)
{
    (void)state;
    uint64_t random = 1;
    char key[80];
    for (size_t round = 0; round < 100000; round++) {
        size_t len = round % sizeof key;
        for (size_t i = 0; i < len; i++) {
            random = random * UINT64_C(6364136223846793005) + 1;
            key[i] = (char)(random >> 40 & 15 ? random >> 56 : (uint8_t) "{}"[random >> 63]);
        }
        assert_int_equal(slot_of_key((struct slice){key, len}),
                         slot_bit_by_bit((struct slice){key, len}));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_check_value_of_the_crc_holds),
        cmocka_unit_test(any_key_has_the_slot_of_the_definition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
