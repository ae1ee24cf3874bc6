"""What the random comparison cannot show of scripts: the sandbox, runaways and replicas."""

import os
import select
import signal

import pytest

from support import Error, wait_for, wait_for_sync


def test_a_script_reaches_no_files_processes_or_bytecode(node):
    for name in ("io", "os.execute", "os.getenv", "os.remove", "dofile", "loadfile", "require",
                 "package", "debug", "module"):
        reply = node.attempt("EVAL", f"return type({name})", 0)
        assert isinstance(reply, Error) or reply == b"nil", name
    assert node.attempt("EVAL", "return loadstring(string.dump(function() return 1 end))()",
                        0).code == "ERR"


def test_a_script_cannot_change_what_the_next_one_sees(node):
    for script in ("leak = 1", "rawset(_G, 'leak', 1)", "string.leak = 1", "redis.leak = 1",
                   "rawset(redis, 'leak', 1)", "setmetatable(_G, nil) leak = 1", "cjson.leak = 1",
                   "getmetatable('').__index.leak = 1", "getmetatable(_G).__index = {leak = 1}"):
        node.attempt("EVAL", script, 0)
    assert node.call("EVAL", "return {(pcall(function() return leak + 1 end)), string.leak == nil, "
                     "redis.leak == nil, cjson.leak == nil, (''):len()}", 0) == [None, 1, 1, 1, 0]


@pytest.mark.parametrize("script", [
    "while true do end", "while true do pcall(function() while true do end end) end",
    "coroutine.wrap(function() while true do end end)()",
    pytest.param("local function f(n) if n > 0 then coroutine.wrap(f)(n - 1) "
                 "coroutine.wrap(f)(n - 1) end end f(60)", marks=pytest.mark.lapse_only)])
def test_a_runaway_script_gives_busy_and_yields_to_kill(cluster, script):
    node = cluster.node(busy_reply_threshold=10)
    runner = node.connect()
    node.call("PING")
    runner.send("EVAL", script, 0)
    assert wait_for(lambda: node.attempt("GET", "k"), "the script to be busy").code == "BUSY"
    assert node.call("SCRIPT", "KILL") == "OK"
    assert "killed by user" in runner.read().text
    assert node.call("EVAL", "return 1", 0) == 1


@pytest.mark.lapse_only
@pytest.mark.parametrize("replica_count", [0, 1])
def test_requests_that_arrive_with_a_runaway_script_are_answered(cluster, replica_count):
    node, *_ = cluster.primary_with_replicas(replica_count, busy_reply_threshold=10, io_threads=1)
    node.call("SET", "k", "v")
    connections = [node.connect() for _ in range(5)]
    # The last to be served can stay first in the kernel's list, so that is none of the five.
    for connection in *connections, node.client:
        connection.call("PING")
    writers, pingers, runner = connections[::4], connections[1::2], connections[2]
    node.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, node.process.pid, os.WSTOPPED)
    for connection in connections:
        connection.send(*(("SET", "k", "w") if connection in writers else
                          ("PING",) if connection in pingers else ("EVAL", "while 1 do end", 0)))
    node.process.send_signal(signal.SIGCONT)
    for pinger in pingers:
        pinger.read()
        assert pinger.attempt("PING").code == "BUSY"
    # A write that ran before the script is not answered ahead of its way to the replica.
    answered, _, _ = select.select([writer.socket for writer in writers], [], [], 0)
    assert len(answered) == 2 - replica_count
    assert pingers[0].call("SCRIPT", "KILL") == "OK"
    assert "killed by user" in runner.read().text
    assert [writer.read() for writer in writers].count("OK") == 1


def test_a_script_that_has_written_cannot_be_killed(cluster):
    node = cluster.node(busy_reply_threshold=10)
    node.call("PING")
    node.connect().send("EVAL", "redis.call('SET', 'w', 1) while true do end", 0)
    wait_for(lambda: node.attempt("GET", "k"), "the script to be busy")
    assert node.attempt("SCRIPT", "KILL").code == "UNKILLABLE"
    node.client.send("SHUTDOWN", "NOSAVE")
    assert node.client.read_until_closed() == b""
    assert node.wait_for_exit() == 0


def test_a_script_sweeps_keys(node):
    node.client.pipeline(("SET", f"s:{n}", n, *(("EX", 100) if n % 2 else ())) for n in range(200))
    script = """
        local keys, sum = redis.call('KEYS', 's:*'), 0
        for place, value in ipairs(redis.call('MGET', unpack(keys))) do
            if redis.call('TTL', keys[place]) == -1 then
                sum = sum + value * redis.call('DEL', keys[place])
            end
        end
        return sum"""
    assert node.call("EVAL", script, 0) == sum(range(0, 200, 2))
    assert node.call("DBSIZE") == 100


def test_libraries_reach_replicas_where_only_reading_scripts_run(cluster, node):
    library = ("#!lua name={0}\nredis.register_function{{function_name = '{0}', flags = "
               "{{'no-writes'}}, callback = function(keys) return redis.call('GET', keys[1]) end}}")
    node.call("FUNCTION", "LOAD", library.format("synced"))
    replica = cluster.replica(node)
    node.call("FUNCTION", "LOAD", library.format("streamed"))
    node.call("SET", "k", "v")
    wait_for_sync(node, replica)
    assert replica.call("FCALL_RO", "synced", 1, "k") == b"v"
    assert replica.call("FCALL", "streamed", 1, "k") == b"v"
    assert replica.attempt("EVAL", "return redis.call('DEL', 'k')", 0).code == "READONLY"
    payload = node.call("FUNCTION", "DUMP")
    node.call("FUNCTION", "FLUSH")
    wait_for_sync(node, replica)
    assert replica.call("FUNCTION", "LIST") == []
    node.call("FUNCTION", "RESTORE", payload)
    wait_for_sync(node, replica)
    assert replica.call("FCALL", "synced", 1, "k") == b"v"


@pytest.mark.lapse_only
def test_settings_and_raw_writes_do_not_outlast_a_script(node):
    for script in ("table.insert(string, 'leak')", "table.insert(_G, 'leak')",
                   "getmetatable('').__index = {}", "rawset(getmetatable(''), '__index', {})",
                   "loadstring('leak = 1')()", "coroutine.wrap(function() leak = 1 end)()"):
        assert "readonly table" in node.attempt("EVAL", script, 0).text, script
    encode = "return cjson.encode(1.2345)"
    assert node.call("EVAL", "cjson.encode_number_precision(2) " + encode, 0) == b"1.2"
    assert node.call("EVAL", encode, 0) == b"1.2345"


@pytest.mark.lapse_only
def test_os_clock_moves_while_the_time_stands_still(node):
    script = """
        local time, start = redis.call('TIME'), os.clock()
        while os.clock() < start + 0.003 do end
        return {time, redis.call('TIME')}"""
    before, after = node.call("EVAL", script, 0)
    assert before == after


def test_a_script_has_only_the_rights_of_its_caller(node):
    node.call("ACL", "SETUSER", "app", "on", "nopass", "~app:*", "&app", "+@scripting", "+get",
              "+publish")
    node.call("FUNCTION", "LOAD", "#!lua name=l\nredis.register_function('run', "
              "function(_, args) return redis.call(unpack(args)) end)")
    app = node.connect()
    app.call("AUTH", "app", "")
    check = "return redis.acl_check_cmd(unpack(ARGV))"
    for way in ("EVAL", "return redis.call(unpack(ARGV))", 0), ("FCALL", "run", 0):
        assert app.call(*way, "GET", "app:1") is None
        for command in ("GET", "other"), ("SET", "app:1", 1), ("PUBLISH", "other", 1):
            assert app.attempt(*way, *command).code == "ERR"
            assert app.call("EVAL", check, 0, *command) is None
    assert app.call("EVAL", check, 0, "GET", "app:1") == 1
    assert app.attempt("EVAL", "return 1", 1, "other").code == "NOPERM"
    assert node.call("DBSIZE") == 0


def test_flags_decide_what_runs_when_memory_is_full(node):
    node.call("SET", "k", "v")
    node.call("CONFIG", "SET", "maxmemory", 1)
    write = "return redis.call('SET', 'new', 1)"
    assert node.attempt("EVAL", write, 0).code == "OOM"
    assert node.attempt("EVAL", "#!lua\nreturn 1", 0).code == "OOM"
    assert node.call("EVAL", "#!lua flags=no-writes\nreturn redis.call('GET', 'k')", 0) == b"v"
    assert node.call("EVAL", "#!lua flags=allow-oom\n" + write, 0) == "OK"
    assert node.call("EVAL", "redis.call('DEL', 'k') " + write, 0) == "OK"
    assert node.attempt("SET", "k", "v").code == "OOM"


def test_flags_decide_what_runs_on_a_stale_replica(cluster):
    primary, replica = cluster.primary_with_replicas(replica_serve_stale_data="no")
    primary.stop()
    wait_for(lambda: replica.attempt("GET", "k"), "the replica to refuse reads")
    read = "return redis.call('GET', 'k')"
    for command in "EVAL", "EVAL_RO":
        assert replica.attempt(command, "#!lua flags=no-writes\nreturn 1", 0).code == "MASTERDOWN"
        for start in "", "#!lua flags=no-writes,allow-stale\n":
            assert replica.call(command, start + "return 1", 0) == 1
            assert isinstance(replica.attempt(command, start + read, 0), Error)


def test_reading_scripts_run_while_writes_are_paused(node):
    node.call("CLIENT", "PAUSE", 60_000, "WRITE")
    writer = node.connect()
    writer.send("EVAL", "return redis.call('INCR', 'n')", 0)
    assert node.call("EVAL_RO", "return redis.call('GET', 'n')", 0) is None
    assert node.call("EVAL", "#!lua flags=no-writes\nreturn redis.call('GET', 'n')", 0) is None
    node.call("CLIENT", "UNPAUSE")
    assert writer.read() == 1


def test_a_busy_script_that_ends_reaches_the_replica_whole(cluster):
    primary, replica = cluster.primary_with_replicas(busy_reply_threshold=1)
    script = "for _ = 1, 20 do redis.call('INCR', 'n') for _ = 1, 200000 do end end"
    runner = primary.connect()
    runner.send("EVAL", script, 0)
    runner.send("GET", "n")
    seen = set()
    wait_for(lambda: seen.add(replica.call("GET", "n")) or b"20" in seen, "the script's writes")
    assert seen <= {None, b"20"}
    assert [runner.read(), runner.read()] == [None, b"20"]
