import os
import resource

import pytest

from support import Error, dump, free_port, wait_for

from . import every_type
from .files import (LOG, RARELY, SNAPSHOT, crash_and_restart, data_files, fill, fill_with_noise,
                    refusal_to_start, restart, start, wait_for_info, wait_until_idle, write_all)


def test_by_default_a_restart_keeps_every_type_and_deadline(cluster):
    node = cluster.node()
    del node.arguments[node.arguments.index("--save"):]
    restart(node)
    assert node.call("CONFIG", "GET", "save")[1] == b"3600 1 300 100 60 10000"
    write_all(node, every_type.commands(""))
    node.call("SET", "large", os.urandom(700_000))
    before = dump(node)
    node.stop()
    assert data_files(node) == {SNAPSHOT, f"lapse-{node.port}.state"}
    start(node)
    assert dump(node) == before
    assert node.call("FCALL", "answer", 0) == 42
    assert node.info("persistence")["rdb_changes_since_last_save"] == "0"


def test_with_persistence_off_no_file_is_written(cluster):
    primary, replica = cluster.primary_with_replicas()
    fill(primary, 10)
    for node in replica, primary:
        node.stop()
        assert not [name for name in data_files(node) if not name.endswith(".state")]


def test_save_answers_when_the_file_is_safe_and_holds_up_nobody_else(cluster, disk):
    node = cluster.node(environment=disk.environment)
    node.call("SET", "key", "saved")
    saver = node.connect()
    with disk.fault("syncs-stall"):
        saver.send("SAVE")
        disk.wait_for_stall()
        assert node.call("SET", "key", "later") == "OK"
        assert node.attempt("BGSAVE") == Error("ERR Background save already in progress")
        assert node.info("clients")["blocked_clients"] == "1"
        assert SNAPSHOT not in data_files(node)
    assert saver.read() == "OK"
    assert node.info("persistence")["rdb_changes_since_last_save"] == "1"
    assert abs(node.call("LASTSAVE") - node.client.now_ms() / 1000) < 20
    crash_and_restart(node)
    assert node.call("GET", "key") == b"saved"


def test_a_cancelled_save_leaves_the_last_snapshot(cluster, disk):
    node = cluster.node(environment=disk.environment)
    node.client.pipeline([("SET", "key", "saved"), ("SAVE",)])
    node.client.pipeline(("SET", number, os.urandom(100_000)) for number in range(1000))
    saver = node.connect()
    with disk.fault("new-files-stall"):
        saver.send("SAVE")
        disk.wait_for_stall()
        info = node.info("persistence")
        assert 0 < int(info["current_save_keys_processed"]) < 1001
        assert info["current_save_keys_total"] == "1001"
        assert node.call("BGSAVE", "CANCEL") == "Background saving cancelled"
        assert saver.read() == Error("ERR The save was cancelled")
    info = node.info("persistence")
    assert (info["rdb_bgsave_in_progress"], info["rdb_last_bgsave_status"]) == ("0", "ok")
    crash_and_restart(node)
    assert node.call("KEYS", "*") == [b"key"]


def test_what_is_pipelined_behind_bgsave_is_not_in_the_snapshot(node):
    replies = node.client.pipeline([("SET", "a", 1), ("BGSAVE",), ("FLUSHDB",), ("SET", "b", 2)])
    assert replies[1] == "Background saving started"
    wait_until_idle(node)
    crash_and_restart(node)
    assert node.call("KEYS", "*") == [b"a"]


def test_bgsave_says_so_if_it_waits_for_the_file_of_a_replica(cluster, disk):
    node = cluster.node(environment=disk.environment)
    with disk.fault("new-files-stall"):
        node.connect().send("SYNC")
        disk.wait_for_stall()
        assert node.call("BGSAVE") == "Background saving scheduled"
    wait_for_info(node, rdb_saves=1)


def test_a_save_in_a_transaction_holds_all_of_it(node):
    replies = node.client.pipeline([("MULTI",), ("SET", "a", 1), ("BGSAVE",), ("SET", "b", 2),
                                    ("EXEC",)])
    assert replies[-1] == ["OK", "Background saving scheduled", "OK"]
    wait_until_idle(node)
    crash_and_restart(node)
    assert node.call("MGET", "a", "b") == [b"1", b"2"]


def test_a_rule_saves_once_it_has_its_changes(cluster):
    node = cluster.node(save=(1, 3))
    fill(node, 3)
    wait_for_info(node, rdb_saves=1, rdb_changes_since_last_save=0)
    crash_and_restart(node)
    assert node.call("DBSIZE") == 3


def test_flushed_data_does_not_come_back_after_a_crash(cluster):
    node = cluster.node(save=RARELY)
    fill(node, 3)
    node.call("SAVE")
    write_all(node, [("FLUSHALL",), ("SET", "refilled", 1)])
    wait_for_info(node, rdb_saves=2)
    crash_and_restart(node)
    assert node.call("KEYS", "key:*") == []


@pytest.mark.parametrize("rules, option, keys", [(RARELY, "NOSAVE", 0), ("", "SAVE", 1)])
def test_shutdown_does_as_it_is_told(cluster, rules, option, keys):
    node = cluster.node(save=rules)
    fill(node, 1)
    node.client.send("SHUTDOWN", option)
    assert node.client.read_until_closed() == b""
    assert node.wait_for_exit() == 0
    start(node)
    assert node.call("DBSIZE") == keys


@pytest.mark.parametrize("strategy", ["timer", "lazy"])
def test_what_expired_while_the_node_was_down_is_not_served_and_is_deleted(cluster, strategy):
    node = cluster.node(save=RARELY, expire_strategy="lazy")
    node.call("SET", "lasting", 1)
    write_all(node, (("SET", i, 1, "PX", 1) for i in range(100)))
    node.call("SET", "clock", 1, "PX", 1)
    wait_for(lambda: not node.call("EXISTS", "clock"))
    restart(node, "--expire-strategy", strategy)
    assert node.info("persistence")["rdb_last_load_keys_loaded"] == "101"
    assert node.call("GET", 0) is None
    wait_for(lambda: node.call("DBSIZE") == 1, "the expired keys to be deleted")


def test_while_loading_clients_are_told_so_and_a_shutdown_keeps_the_file(cluster, disk):
    node = cluster.node(save=RARELY, environment=disk.environment)
    fill_with_noise(node, 300, 1000)
    node.stop()
    saved = (node.directory / SNAPSHOT).read_bytes()
    with disk.fault("reads-are-slow"):
        node.start()
        assert node.connect().pipeline([("SUBSCRIBE", "c"), ("PING",)])[1] == [b"pong", b""]
        for command in ("GET", "key:1"), ("SET", "key:1", 1), ("PING",), ("SAVE",):
            assert node.attempt(*command).code == "LOADING"
        state = node.info("persistence")
        assert (state["loading"], state["loading_total_bytes"]) == ("1", str(len(saved)))
        assert 0 < int(state["loading_loaded_bytes"]) < len(saved)
        wait_for(lambda: "Loading: " in node.log(), "progress in the log")
        node.stop()
        assert (node.directory / SNAPSHOT).read_bytes() == saved
        node.start()
    wait_until_idle(node)
    assert node.call("DBSIZE") == 300


def test_a_file_system_that_cannot_sync_a_folder_still_takes_files(cluster, disk):
    with disk.fault("folders-cannot-sync"):
        node = cluster.node(save=RARELY, appendonly="yes", environment=disk.environment)
        assert node.client.pipeline([("SAVE",), ("SET", "key", "kept")]) == ["OK", "OK"]
        node.stop()
        node.start()
        wait_for(lambda: node.attempt("GET", "key") == b"kept", "the key to be loaded")


@pytest.mark.parametrize("fault, cause", [("full", "No space left"),
                                          ("syncs-fail", "Input/output")])
def test_a_failed_save_keeps_the_last_file_and_refuses_writes_until_one_works(cluster, disk, fault,
                                                                              cause):
    node = cluster.node(save=RARELY, environment=disk.environment)
    node.call("SAVE")
    good = (node.directory / SNAPSHOT).read_bytes()
    node.call("SET", "key", "kept")
    with disk.fault(fault):
        assert cause in node.attempt("SAVE").text
        refusal = node.attempt("SET", "key", "refused")
        assert refusal.code == "MISCONF" and cause in refusal.text
        assert node.attempt("PING").code == "MISCONF"
        assert node.call("GET", "key") == b"kept"
        assert node.info("persistence")["rdb_last_bgsave_status"] == "err"
        assert "Errors trying to SHUTDOWN" in node.attempt("SHUTDOWN").text
        assert (node.directory / SNAPSHOT).read_bytes() == good
        assert node.connect().pipeline([("CONFIG", "SET", "stop-writes-on-bgsave-error", "no"),
                                        ("SET", "other", 1)]) == ["OK", "OK"]
        node.call("CONFIG", "SET", "stop-writes-on-bgsave-error", "yes")
    wait_for(lambda: node.attempt("SET", "other", 2) == "OK", "writes to be taken again")
    assert data_files(node) == {SNAPSHOT, SNAPSHOT + ".lock"}
    crash_and_restart(node)
    assert node.call("GET", "key") == b"kept"


def test_a_limit_on_file_sizes_is_an_error_like_any_other(node):
    fill_with_noise(node, 100, 1000)
    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (50_000, resource.RLIM_INFINITY))
    assert "File too large" in node.attempt("SAVE").text
    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert node.call("SAVE") == "OK"


def test_files_that_another_node_uses_are_refused_with_the_flag_to_set(cluster):
    node = cluster.node(save=RARELY, appendonly="yes")
    port = ("--port", free_port())
    assert "--dbfilename" in refusal_to_start(node, *port)
    assert "--appendfilename" in refusal_to_start(node, *port, "--dbfilename", "other.rdb")
    other = cluster.node(dir=node.directory)
    assert "Another node is using" in other.attempt("CONFIG", "SET", "appendonly", "yes").text
    assert "Another node is using" in other.attempt("SAVE").text
    assert {LOG + ".lock", SNAPSHOT + ".lock"} <= data_files(node)


def test_an_unwritable_folder_is_refused_unless_persistence_is_off(cluster):
    # Not even root can create a file there.
    node = cluster.node(dir="/proc/sys")
    node.stop()
    refusal = refusal_to_start(node, "--save", *RARELY)
    assert "Cannot write /proc/sys/dump.rdb" in refusal and "--dir" in refusal


def test_the_files_follow_a_change_of_name_and_folder(cluster, tmp_path):
    node = cluster.node(save=RARELY, appendonly="yes", enable_protected_configs="yes")
    node.call("SET", "before", 1)
    node.call("CONFIG", "SET", "dir", tmp_path, "dbfilename", "other.RDB")
    wait_until_idle(node)
    node.call("SET", "after", 1)
    node.call("SAVE")
    assert (tmp_path / "other.RDB").exists()
    crash_and_restart(node, "--dir", str(tmp_path))
    assert node.call("DBSIZE") == 2


def test_a_snapshot_holds_no_kind_of_change_made_while_it_is_taken(cluster, disk):
    node = cluster.node(environment=disk.environment)
    write_all(node, every_type.commands(""))
    fill(node, 2000, 400)
    before = dump(node)
    with disk.fault("new-files-stall"):
        node.call("BGSAVE")
        disk.wait_for_stall()
        write_all(node, every_type.commands("during:"))
        write_all(node, (("RENAME", f"key:{i}", f"moved:{i}") for i in range(500)))
        write_all(node, (("APPEND", f"key:{i}", "more") for i in range(500, 1000)))
        write_all(node, [("LPOP", "list"), ("HDEL", "hash", 7), ("XADD", "stream", "9-1", "a", 1)])
    wait_for_info(node, rdb_saves=1)
    assert int(node.info("persistence")["rdb_changes_since_last_save"]) > 1000
    node.call("CONFIG", "RESETSTAT")
    assert node.info("persistence")["rdb_saves"] == "0"
    crash_and_restart(node)
    assert dump(node) == before


def test_a_shutdown_saves_what_came_after_a_snapshot_that_is_under_way(cluster, disk):
    node = cluster.node(save=RARELY, environment=disk.environment)
    with disk.fault("syncs-stall"):
        with node.connect() as impatient:
            impatient.send("SAVE")
            disk.wait_for_stall()
        node.call("SET", "later", 1)
        node.process.terminate()
        wait_for(lambda: "shutting down" in node.log())
    assert node.wait_for_exit() == 0
    start(node)
    assert node.call("GET", "later") == b"1"


def test_a_flush_during_a_snapshot_is_answered_only_once_it_is_saved(cluster, disk):
    node = cluster.node(save=RARELY, environment=disk.environment)
    fill(node, 3000, 1000)
    flusher = node.connect()
    with disk.fault("new-files-stall"):
        node.call("BGSAVE")
        disk.wait_for_stall()
        flusher.send("FLUSHALL")
        wait_for(lambda: node.call("DBSIZE") == 0)
    assert flusher.read() == "OK"
    crash_and_restart(node)
    assert node.call("DBSIZE") == 0


def test_what_only_a_snapshot_holds_causes_no_eviction(cluster, disk):
    node = cluster.node(maxmemory="6mb", maxmemory_policy="allkeys-lru",
                        environment=disk.environment)
    fill(node, 5, 1_000_000)
    with disk.fault("new-files-stall"):
        node.call("BGSAVE")
        disk.wait_for_stall()
        node.call("FLUSHDB")
        fill(node, 4000, 1000)
        assert node.call("DBSIZE") == 4000
    wait_for_info(node, rdb_saves=1)
    crash_and_restart(node)
    assert node.call("DBSIZE") == 5


def test_a_change_to_a_large_value_waits_for_the_snapshot_and_nobody_else_does(cluster, disk):
    node = cluster.node(environment=disk.environment)
    for name in "edited", "deleted", "scripted":
        node.call("RPUSH", name, *[name * 100] * 5000)
    editor = node.connect()
    with disk.fault("new-files-stall"):
        node.call("BGSAVE")
        disk.wait_for_stall()
        editor.send("RPUSH", "edited", "later")
        wait_for(lambda: node.info("clients")["blocked_clients"] == "1", "the edit to wait")
        write_all(node, [("SET", "new", 1), ("UNLINK", "deleted")])
        assert node.call("LLEN", "edited") == 5000
    assert editor.read() == 5001
    assert node.call("EVAL", "return redis.call('RPUSH', 'scripted', 1)", 0) == 5001
    wait_for_info(node, rdb_saves=1)
    crash_and_restart(node)
    assert [node.call("LLEN", key) for key in ("edited", "deleted", "scripted", "new")] == [
        5000, 5000, 5000, 0]


def test_writers_wait_for_a_slow_disk_rather_than_fill_the_memory(cluster, disk):
    node = cluster.node(environment=disk.environment)
    fill(node, 2000, 10_000)
    writer = node.connect()
    with disk.fault("new-files-stall"):
        node.call("BGSAVE")
        disk.wait_for_stall()
        for i in range(2000):
            writer.send("SET", f"key:{i}", "new")
        wait_for(lambda: node.info("clients")["blocked_clients"] == "1", "the writer to wait")
        assert int(node.info("memory")["mem_aof_buffer"]) < 2_000_000
    assert [writer.read() for _ in range(2000)] == ["OK"] * 2000
    wait_for_info(node, rdb_saves=1)
    crash_and_restart(node)
    assert {len(value) for value in node.call("MGET", *node.call("KEYS", "*"))} == {10_000}


def test_a_long_transaction_that_changes_much_is_not_taken_for_a_stalled_disk(cluster):
    """It leaves more for the disk than a stalled one may have waiting, and outlasts a stall."""
    node = cluster.node(enable_debug_command="yes")
    keys = range(2400)
    write_all(node, (("SETRANGE", key, 120_000, key) for key in keys))
    write_all(node, [("BGSAVE",), ("MULTI",), ("DEL", *keys), ("DEBUG", "SLEEP", 2.1), ("EXEC",)])
    wait_until_idle(node)
    assert node.info("persistence")["rdb_last_bgsave_status"] == "ok"
    crash_and_restart(node)
    ends = node.client.pipeline(("GETRANGE", key, 120_000, -1) for key in keys)
    assert ends == [b"%d" % key for key in keys]


def test_a_disk_that_has_stalled_stops_no_writer_for_long(cluster, disk):
    node = cluster.node(environment=disk.environment)
    node.call("SETRANGE", "large", 5_000_000, "x")
    with disk.fault("new-files-stall"):
        node.call("BGSAVE")
        disk.wait_for_stall()
        assert node.call("APPEND", "large", "y") == 5_000_002
    wait_for_info(node, rdb_saves=1)
    crash_and_restart(node)
    assert node.call("STRLEN", "large") == 5_000_001
