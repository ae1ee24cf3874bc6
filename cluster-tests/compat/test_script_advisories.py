"""The faults of Lua and its libraries that Redis has published, and their kin. Each script gets an
error or the right answer, and the node goes on."""

import pytest

from support import Error, wait_for, wait_for_sync

pytestmark = pytest.mark.lapse_only

DUMPED = "local code = string.dump(function() return 1 end) "
MANY = "local t = {} for i = 1, 7900 do t[i] = i end "
PARAMETERS = ", ".join(f"p{number}" for number in range(150))

# A text is part of the expected error.
CASES = {
    "2014-5461": (f"local function f({PARAMETERS}, ...) return 1 end "
                  "for i = 1, 100 do coroutine.wrap(function() f() end)() end return f()", 1),
    "2015-4335-eval": (b"\x1bLuaQ\x00\x01\x04\x08\x04\x08\x00", "unexpected symbol"),
    "2015-4335-loadstring": (DUMPED + "assert(loadstring(code))", "unexpected symbol"),
    "2015-4335-load": (DUMPED + "assert(load(code:gmatch('.')))", "unexpected symbol"),
    "2018-11218-pack": (MANY + "return #cmsgpack.pack(unpack(t))", 23318),
    "2018-11218-unpack": ("return cmsgpack.unpack(('\\1'):rep(1e5))", "too many values"),
    "2018-11219-size": ("return struct.unpack('bc0', '\\255a')", "too short"),
    "2018-11219-offset": ("return struct.unpack('i', 'a', -2^40)", "too short"),
    "2020-14147": ("return struct.pack('>I2147483648', 1)", "size overflow"),
    "2021-32626-reply": ("local t = {} t[1] = {map = {[t] = t}} return t", "stack limit"),
    "2021-32626-call": (MANY + "return #redis.call('MGET', unpack(t))", 7900),
    "2022-0543": ("return package.loadlib", "nonexistent global variable 'package'"),
    "2022-24735": ("rawset(redis, 'call', type)", "readonly table"),
    "2022-24736": ("setmetatable(_G, {__index = function() end})", "readonly table"),
    "2022-24834-cjson": ("local s = ('\\0'):rep(2e6) return cjson.encode({s, s})", "memory-limit"),
    "2022-24834-cmsgpack": ("local s = ('x'):rep(3e6) return cmsgpack.pack(s, s, s)",
                            "memory-limit"),
    "2024-31449": ("return bit.tohex(65535, -2147483648)", b"0000FFFF"),
    "2024-31449-wrapped": ("return bit.tohex(65535, 2^31)", b"0000FFFF"),
    "2024-46981-finalizer": ("return newproxy(true)", "nonexistent global variable 'newproxy'"),
    "2024-46981-collector": ("collectgarbage('setpause', 0) collectgarbage('setstepmul', 0) "
                             "cjson.new() collectgarbage('step') return 1", 1),
    "2025-46817-to-the-end": ("return {unpack({1}, 0, 2147483647)}", "too many results"),
    "2025-46817-whole": ("return {unpack({1}, -2147483648, 2147483647)}", "too many results"),
    "2025-46817-index": ("local t = {1} t[-2^31] = 2 return t[-2^31]", 2),
    "2025-46818-environment": ("setfenv(0, {})", "nonexistent global variable 'setfenv'"),
    "2025-46818-metatable": ("getmetatable('').__index = {}", "readonly table"),
    "2025-46819": ("local signs, first = ('='):rep(2^20), {'return ['} "
                   "assert(load(function() return table.remove(first) or signs end))",
                   "longer than 512 MB"),
    "2025-49844": ("local kept = {} local function read() collectgarbage() "
                   "for i = 1, 99 do kept[i] = ('%07d'):format(i) end end "
                   "return string.dump(load(read)):match('=%(load%)')", b"=(load)"),
    "pattern-find": ("return ('a'):rep(3e5):find(('a?'):rep(3e5))", "pattern too complex"),
    "pattern-match": ("return ('a'):match(('b*'):rep(3e5))", "pattern too complex"),
    "pattern-gmatch": ("return ('a'):gmatch(('b-'):rep(3e5))()", "pattern too complex"),
    "pattern-gfind": ("return ('a'):gfind(('b-'):rep(3e5))()", "pattern too complex"),
    "pattern-gsub": ("return ('a'):gsub(('b*'):rep(3e5), '')", "pattern too complex"),
    "pattern-at-the-limit": ("return #('a'):rep(5000):match(('a?'):rep(5000))", 5000),
    "pattern-plain": ("local s = ('a?'):rep(3e5) return s:find(s, 1, true)", 1),
}


def test_each_gets_an_error_or_the_right_answer(cluster):
    small = cluster.node(script_memory_limit="8mb")
    for name, (script, expected) in CASES.items():
        reply = small.attempt("EVAL", script, 0)
        if isinstance(expected, str):
            assert isinstance(reply, Error) and expected in reply.text, (name, reply)
        else:
            assert reply == expected, name
        assert small.call("EVAL", "return redis.call('PING')", 0) == "PONG", name
        small.call("SCRIPT", "FLUSH")


@pytest.mark.parametrize("script", [
    "error({err = ARGV[1]})", "error(ARGV[1])", "return {ok = ARGV[1]}",
    "return redis.error_reply(ARGV[1])", "return {big_number = ARGV[1]}",
    "loadstring('error()', ARGV[1])()"])
def test_a_line_break_cannot_add_a_reply(node, script):
    connection = node.connect(3)
    connection.send("EVAL", script, 0, "1\r\n+INJECTED")
    connection.send("QUIT")
    reply, *rest = connection.read_until_closed().splitlines()
    assert b"1  +INJECTED" in reply and rest == [b"+OK"]


def test_a_busy_function_outlives_its_library_on_a_replica(cluster):
    primary, replica = cluster.primary_with_replicas(busy_reply_threshold=1)
    primary.call("FUNCTION", "LOAD", "#!lua name=l\nredis.register_function{function_name = 'f', "
                 "flags = {'no-writes'}, callback = function() while true do end end}")
    wait_for_sync(primary, replica)
    runner = replica.connect()
    runner.send("FCALL", "f", 0)
    wait_for(lambda: replica.attempt("GET", "k"), "the function to be busy")
    primary.call("FUNCTION", "FLUSH")
    for _ in range(20):
        assert replica.call("FUNCTION", "STATS")[1][:2] == [b"name", b"f"]
    assert replica.call("FUNCTION", "KILL") == "OK"
    assert "killed by user" in runner.read().text
    wait_for_sync(primary, replica)
    assert replica.call("FUNCTION", "LIST") == []
