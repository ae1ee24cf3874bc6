#include "tools/lab/judge/traits.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define ROW(name, flag, last_key)                                    \
    "*10\r\n+" name "\r\n:-2\r\n*1\r\n+" flag "\r\n:1\r\n:" last_key \
    "\r\n:1\r\n*0\r\n*0\r\n*0\r\n*0\r\n"

static const char commands[] = "*4\r\n" ROW("get", "readonly", "1") ROW("set", "write", "1")
    ROW("incr", "write", "1") ROW("del", "write", "-1");

static struct script_traits examine(void **state, const char *source)
{
    return traits_of_script(*state, slice_of(source));
}

static bool always_changes(void **state, const char *source)
{
    return (examine(state, source).flags & COMMAND_ALWAYS_CHANGES) != 0;
}

static void declared_keys_and_their_aliases_are_plain(void **state)
{
    static const char *const sources[] = {
        "for i = 1, #KEYS do redis.call('DEL', KEYS[i]) end",
        "-- KEYS[1] = the redis key\nlocal key = KEYS[1]\nreturn redis.call(\"get\", key)",
        "--[==[ redis ]] ]==] local k = KEYS[1]; return {'redis\\'', redis.call('GET', k)}",
        "if KEYS[1] == 'a' then return [[redis]] end"};
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        assert_true(examine(state, sources[i]).is_plain);
}

static void other_keys_are_not(void **state)
{
    static const char *const sources[] = {
        "local keys = {redis.call('GET', KEYS[1])} redis.call('DEL', keys[1])",
        "KEYS[1] = KEYS[1] .. ':x' redis.call('DEL', KEYS[1])",
        "table.insert(KEYS, 1, 'x') redis.call('DEL', KEYS[1])",
        "local key = KEYS[1] .. ':x' redis.call('DEL', key)",
        "local key = KEYS[2] or 'x' redis.call('DEL', key)",
        "local key = KEYS[1] key = 'x' redis.call('DEL', key)",
        "local key = KEYS[1] for _, key in ipairs(ARGV) do redis.call('DEL', key) end",
        "local dashes = '--' redis.call('DEL', ARGV[1])",
        "redis.call('DEL', 5)",
        "redis.call('DEL"};
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        assert_false(examine(state, sources[i]).is_plain);
}

static void a_librarys_helper_may_be_given_any_keys(void **state)
{
    struct slice callback = SLICE("local function drop(keys) redis.call('DEL', keys[1]) end "
                                  "redis.register_function('drop', drop)");
    struct slice helper = SLICE("local function drop(keys) redis.call('DEL', keys[1]) end "
                                "redis.register_function('f', function(keys, a) drop(a) end)");
    assert_true(traits_of_library(*state, callback).is_plain);
    assert_false(traits_of_library(*state, helper).is_plain);
}

static void only_a_call_on_every_path_proves_a_change(void **state)
{
    assert_true(always_changes(state, "local n = redis.call('INCR', KEYS[1]) if n then end"));
    assert_true(always_changes(state, "redis.call('SET', KEYS[1], f(1, 2), 'PX', ARGV[2])"));
    assert_false(always_changes(state, "if ARGV[1] then redis.call('INCR', KEYS[1]) end"));
    assert_false(always_changes(state, "redis.pcall('INCR', KEYS[1])"));
    assert_false(always_changes(state, "-- redis.call('INCR', KEYS[1])"));
    assert_false(always_changes(state, "redis.call('SET', KEYS[1], 1, 'PX', 5, 'NX')"));
    assert_false(always_changes(state, "redis.call('SET', KEYS[1], 1, ARGV[1])"));
    assert_false(always_changes(state, "redis.call('DEL', KEYS[1])"));
}

static int set_up(void **state)
{
    redisReader *reader = redisReaderCreate();
    void *rows = NULL;
    redisReaderFeed(reader, commands, sizeof commands - 1);
    redisReaderGetReply(reader, &rows);
    *state = catalog_new();
    catalog_learn(*state, rows);
    freeReplyObject(rows);
    redisReaderFree(reader);
    return 0;
}

static int tear_down(void **state)
{
    catalog_free(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(declared_keys_and_their_aliases_are_plain),
        cmocka_unit_test(other_keys_are_not),
        cmocka_unit_test(a_librarys_helper_may_be_given_any_keys),
        cmocka_unit_test(only_a_call_on_every_path_proves_a_change),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
