"""Nesting, memory and the script cache: past a limit comes an error, and the node goes on."""

import hashlib
import os

import pytest

from support import Error

pytestmark = pytest.mark.lapse_only

NESTED = "local t = {} for _ = 2, tonumber(ARGV[1]) do t = {t} end "
# Forty tables that stand for a trillion.
DOUBLED = "local t = {('x'):rep(4000)} for _ = 1, 40 do t = {t, t} end "


@pytest.fixture
def small(cluster):
    return cluster.node(script_memory_limit="8mb")


def vm_bytes(node):
    return int(node.info("memory")["used_memory_vm_total"])


@pytest.mark.parametrize("script, error", [
    (NESTED + "return #cjson.encode(t)", "excessive nesting (1001)"),
    (NESTED + "cjson.encode_max_depth(1e9) return #cjson.encode(t)", "excessive nesting (1001)"),
    ("return #cjson.decode(('['):rep(ARGV[1]) .. (']'):rep(ARGV[1]))", "too many nested"),
    ("return #cmsgpack.unpack(('\\145'):rep(ARGV[1]) .. '\\1')", "more than 1000 levels"),
])
def test_json_and_messagepack_nest_a_thousand_levels(node, script, error):
    assert node.call("EVAL", script, 0, 1000) > 0
    for depth in 1001, 100_000:
        assert error in node.attempt("EVAL", script, 0, depth).text


def test_a_reply_nests_a_thousand_levels(node):
    expected = b"*1\r\n" * 999 + b"*0\r\n+OK\r\n"
    connection = node.connect()
    connection.send("EVAL", NESTED + "return t", 0, 1000)
    connection.send("QUIT")
    assert connection.read_until_closed() == expected
    for script in NESTED + "return t", "local t = {} t.map = {t, t} return t":
        assert "stack limit" in node.attempt("EVAL", script, 0, 1001).text


@pytest.mark.parametrize("script, error", [
    ("local function f() return 1 + f() end return f()", "stack overflow"),
    ("local function f() ('x'):gsub('.', f) end f()", "C stack overflow"),
    ("local function f() coroutine.wrap(f)() end f()", "C stack overflow"),
    ("local function f() table.sort({1, 2}, f) end f()", "C stack overflow"),
    ("return " + "(" * 10_000 + "1" + ")" * 10_000, "too many syntax levels"),
    ("return #cmsgpack.unpack('\\221\\255\\255\\255\\255')", "Missing bytes"),
    ("return #cmsgpack.unpack('\\219\\255\\255\\255\\255')", "Missing bytes"),
    ("return cmsgpack.unpack(('\\1'):rep(100000))", "too many values"),
    ("return struct.unpack('c2147483647', 'a')", "too short"),
    ("cjson.encode_sparse_array(false, 0) return cjson.encode({[1e9] = 1})", "memory-limit"),
    (DOUBLED + "return cjson.encode(t)", "memory-limit"),
    ("return tostring(setmetatable({}, {__tostring = tostring}))", "stack overflow"),
], ids=range(12))
def test_endless_recursion_and_claimed_lengths_get_an_error(small, script, error):
    assert error in small.attempt("EVAL", script, 0).text
    assert small.call("EVAL", "return 1", 0) == 1


def test_a_script_past_the_memory_limit_is_stopped_and_leaves_nothing(small):
    digest = small.call("SCRIPT", "LOAD", "return redis.call('INCR', 'n')")
    small.call("SET", "large", b"x" * 9_000_000)
    for count, script in enumerate([
        "local t = {} while true do t[#t + 1] = {} end",
        "local s = 'x' while true do pcall(function() s = s .. s end) end",
        "return #('x'):rep(1e9)",
        "return loadstring(('x'):rep(5e6))",
        "coroutine.wrap(function() local t = {} for i = 1, 1e9 do t[i] = i end end)()",
        "return #redis.call('GET', 'large')",
        "return #cjson.decode('[' .. ('[],'):rep(500000) .. '1]')",
        "local s = ('x'):rep(1e6) return #cjson.encode({s, s, s, s, s, s, s, s, s})",
        "local s = ('x'):rep(1e6) return #struct.pack('sssssssss', s, s, s, s, s, s, s, s, s)",
        "local t = {('x'):rep(4000)} for _ = 1, 15 do t = {t, t} end return #cmsgpack.pack(t)",
        DOUBLED + "return t",
    ], 1):
        assert "script-memory-limit" in small.attempt("EVAL", script, 0).text, script
        assert small.call("EVALSHA", digest, 0) == count
        assert vm_bytes(small) < 500_000


@pytest.mark.parametrize("limit, script, outcome", [
    ("2mb", "local keys = {} for i = 1, 1000 do keys[i] = 'k' end "
     "return #redis.call('MGET', unpack(keys))", "script-memory-limit"),
    ("6mb", "local text, kept = redis.call('GET', 'k'), {} "
     "for i = 1, 1000 do kept[i] = cjson.new() kept[i].encode(text) end return 'done'", "done"),
], ids=["reply", "cjson"])
def test_buffers_outside_lua_do_not_get_around_the_memory_limit(cluster, limit, script, outcome):
    # AddressSanitizer would hold on to what is freed.
    options = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1"
    node = cluster.node(script_memory_limit=limit, environment={"ASAN_OPTIONS": options})
    node.call("SET", "k", b"x" * 200_000)
    before = node.memory_bytes("VmHWM")
    assert outcome in str(node.attempt("EVAL", script, 0))
    assert node.memory_bytes("VmHWM") - before < 100_000_000


@pytest.mark.parametrize("way", ["fill()", "coroutine.wrap(fill)()"])
def test_garbage_does_not_count_towards_the_memory_limit(small, way):
    script = """
        collectgarbage('stop')
        local kept = {}
        local function fill() for i = 1, 1000 do kept[i % 50] = ('x'):rep(100000) .. i end end"""
    assert small.call("EVAL", f"{script} {way} return #kept", 0) == 49
    assert vm_bytes(small) < 1_000_000


def test_functions_survive_one_that_runs_out_of_memory(small):
    for name, body in ("greedy", "return #('x'):rep(1e8)"), ("modest", "return 1"):
        small.call("FUNCTION", "LOAD",
                   f"#!lua name={name}\nredis.register_function('{name}', function() {body} end)")
    for _ in range(2):
        assert "script-memory-limit" in small.attempt("FCALL", "greedy", 0).text
        assert small.call("FCALL", "modest", 0) == 1


def test_eval_keeps_the_500_scripts_used_last_and_never_evicts_a_loaded_one(node):
    scripts = [f"return {number}" for number in range(600)]
    digests = [hashlib.sha1(script.encode()).hexdigest() for script in scripts]
    node.call("SCRIPT", "LOAD", scripts[0])
    node.client.pipeline(("EVAL", script, 0) for script in [*scripts[:400], scripts[1],
                                                            *scripts[400:]])
    assert node.call("SCRIPT", "EXISTS", *digests) == [1, 1] + [0] * 99 + [1] * 499
    assert node.info("stats")["evicted_scripts"] == "99"
    assert node.info("memory")["number_of_cached_scripts"] == "501"


def test_a_full_script_cache_refuses_more_and_keeps_what_it_has(small):
    replies = small.client.pipeline(("SCRIPT", "LOAD", f"return {number} --" + "x" * 100_000)
                                    for number in range(12))
    assert [isinstance(reply, Error) for reply in replies] == [False] * 10 + [True] * 2
    assert "SCRIPT FLUSH" in replies[-1].text
    assert small.call("EVALSHA", replies[0], 0) == 0
    small.call("SCRIPT", "FLUSH")
    assert vm_bytes(small) == 0
    assert small.call("EVAL", "return 12 --" + "x" * 1_000_000, 0) == 12
