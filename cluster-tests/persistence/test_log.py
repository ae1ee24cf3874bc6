import select
import shutil

import pytest

from support import Error, dump, wait_for, wait_for_sync

from . import every_type
from .files import (LOG, RARELY, SNAPSHOT, crash_and_restart, data_files, fill, restart, run,
                    start, wait_for_info, wait_until_idle, write_all)


def has_reply(connection):
    return bool(select.select([connection.socket], [], [], 0)[0])


@pytest.mark.parametrize("policy", ["always", "everysec", "no"])
def test_a_killed_process_loses_no_answered_write(cluster, policy):
    node = cluster.node(appendonly="yes", appendfsync=policy)
    write_all(node, every_type.commands("early:"))
    node.call("BGREWRITEAOF")
    wait_until_idle(node)
    write_all(node, every_type.commands("late:"))
    before = dump(node)
    node.call("SET", "last", 1)
    crash_and_restart(node)
    assert node.call("DEL", "last") == 1
    assert dump(node) == before


def test_under_always_a_write_is_answered_after_the_sync_and_readers_go_on(cluster, disk):
    node = cluster.node(appendonly="yes", appendfsync="always", environment=disk.environment)
    node.call("SET", "other", 1)
    writer, popper = node.connect(), node.connect()
    popper.send("BLPOP", "list", 0)
    wait_for(lambda: node.info("clients")["blocked_clients"] == "1")
    with disk.fault("syncs-stall"):
        writer.send("RPUSH", "list", "job")
        disk.wait_for_stall()
        assert node.call("GET", "other") == b"1"
        assert not has_reply(writer) and not has_reply(popper)
    assert (writer.read(), popper.read()) == (1, [b"list", b"job"])


def test_under_everysec_writes_are_synced_unasked_and_do_not_wait_for_it(cluster, disk):
    node = cluster.node(appendonly="yes", environment=disk.environment)
    wait_until_idle(node)
    log = node.directory / LOG
    with disk.fault("syncs-stall"):
        node.call("SET", "first", 1)
        disk.wait_for_stall()
        assert node.call("SET", "second", 1) == "OK"
        assert node.call("WAITAOF", 1, 0, 1) == [0, 0]
    wait_for(lambda: disk.synced_size(log) == log.stat().st_size, "the next sync")


def test_waitaof_counts_this_log_and_those_of_the_replicas(cluster):
    primary = cluster.node(appendonly="yes", appendfsync="no")
    logging = cluster.replica(primary, appendonly="yes", appendfsync="always")
    plain = cluster.replica(primary)
    primary.call("SET", "key", 1)
    assert primary.call("WAITAOF", 1, 1, 0) == [1, 1]
    wait_for_sync(primary, plain)
    assert primary.call("WAITAOF", 0, 2, 20) == [1, 1]
    replies = primary.client.pipeline([("MULTI",), ("SET", "key", 2), ("WAITAOF", 1, 1, 0),
                                       ("EXEC",)])
    assert replies[-1] == ["OK", [0, 0]]
    assert "replica instances" in logging.attempt("WAITAOF", 1, 0, 0).text
    primary.call("CONFIG", "SET", "appendonly", "no")
    assert "appendonly is disabled" in primary.attempt("WAITAOF", 1, 0, 0).text


def test_a_replay_neither_expires_a_key_too_early_nor_revives_one(cluster):
    node = cluster.node(appendonly="yes")
    write_all(node, [("MULTI",), ("SET", "rescued", 1, "PX", 1), ("INCR", "rescued"),
                     ("PERSIST", "rescued"), ("SET", "expired", 1, "PX", 1), ("EXEC",)])
    wait_for(lambda: node.call("DBSIZE") == 1)
    node.call("SET", "lasting", 1, "EX", 1000)
    deadline = node.call("PEXPIRETIME", "lasting")
    crash_and_restart(node)
    assert node.info("persistence")["rdb_last_load_keys_loaded"] == "2"
    assert node.call("GET", "rescued") == b"2"
    assert node.call("PEXPIRETIME", "lasting") == deadline


def test_a_growing_log_is_rewritten(cluster):
    node = cluster.node(appendonly="yes", auto_aof_rewrite_min_size="100kb")
    for _ in range(10):
        fill(node, 30, 1000)
        wait_until_idle(node)
    assert 3 <= int(node.info("persistence")["aof_rewrites"]) <= 5
    assert (node.directory / LOG).stat().st_size < 140_000
    crash_and_restart(node)
    assert node.call("DBSIZE") == 30


def test_writes_go_on_during_a_rewrite_and_outlive_a_crash_in_it(cluster, disk):
    node = cluster.node(appendonly="yes", environment=disk.environment)
    fill(node, 10)
    with disk.fault("new-files-stall"):
        node.call("BGREWRITEAOF")
        disk.wait_for_stall()
        assert "already in progress" in node.attempt("BGREWRITEAOF").text
        node.call("SET", "during", 1)
        crash_and_restart(node)
    assert node.call("DBSIZE") == 11
    assert data_files(node) == {LOG, LOG + ".lock"}


def test_writers_wait_for_a_disk_that_falls_behind_but_not_for_good(cluster, disk):
    node = cluster.node(environment=disk.environment)
    node.call("SET", "read", 1)
    writer = node.connect()
    with disk.fault("new-files-stall"):
        node.call("BGREWRITEAOF")
        disk.wait_for_stall()
        writer.call("SET", "large", bytes(17 << 20))
        writer.send("SET", "held", 1)
        wait_for(lambda: "Writes wait for the disk" in node.log(), "the writer to be held")
        assert node.call("GET", "read") == b"1"
        assert writer.read() == "OK"
    wait_for_info(node, aof_rewrites=1, aof_last_bgrewrite_status="ok")


def test_a_failed_rewrite_leaves_the_old_log_in_use(cluster, disk):
    node = cluster.node(appendonly="yes", environment=disk.environment)
    fill(node, 10)
    with disk.fault("no-room-for-new-files"):
        node.call("BGREWRITEAOF")
        wait_for_info(node, aof_last_bgrewrite_status="err", aof_last_write_status="ok")
        node.call("SET", "after", 1)
        crash_and_restart(node)
    assert node.call("DBSIZE") == 11


@pytest.mark.parametrize("fault, policy", [("full", "everysec"), ("full", "always"),
                                           ("syncs-fail", "always")])
def test_a_failing_log_answers_no_write_and_mends_itself(cluster, disk, fault, policy):
    node = cluster.node(appendonly="yes", appendfsync=policy, environment=disk.environment)
    node.call("SET", "before", 1)
    with disk.fault(fault):
        unsafe, read = node.client.pipeline([("SET", "unsafe", 1), ("GET", "before")])
        assert (unsafe.code, read) == ("MISCONF", b"1")
        assert "Errors writing to the AOF file" in node.attempt("SET", "refused", 1).text
        assert node.info("persistence")["aof_last_write_status"] == "err"
        assert isinstance(node.attempt("SHUTDOWN"), Error)
    wait_for(lambda: node.attempt("SET", "after", 1) == "OK", "writes to be taken again")
    # Bytes whose sync failed may never reach the disk, so that file is not trusted again.
    assert node.info("persistence")["aof_rewrites"] == ("1" if fault == "full" else "2")
    crash_and_restart(node)
    assert sorted(node.call("KEYS", "*")) == [b"after", b"before", b"unsafe"]


def test_a_failed_background_sync_refuses_writes(cluster, disk):
    node = cluster.node(appendonly="yes", environment=disk.environment)
    wait_until_idle(node)
    with disk.fault("syncs-fail"):
        node.attempt("SET", "key", 1)
        wait_for_info(node, aof_last_write_status="err")
        assert node.attempt("SET", "key", 2).code == "MISCONF"
    wait_for_info(node, aof_last_write_status="ok")


def test_the_log_can_be_switched_on_and_off_at_run_time(node):
    node.call("SET", "before", 1)
    node.call("CONFIG", "SET", "appendonly", "yes")
    wait_until_idle(node)
    write_all(node, [("SET", "during", 1), ("CONFIG", "SET", "appendonly", "no")])
    node.call("SET", "after", 1)
    restart(node, "--appendonly", "yes")
    assert sorted(node.call("KEYS", "*")) == [b"before", b"during"]


def test_a_first_start_with_the_log_keeps_the_snapshots_data(cluster):
    node = cluster.node(save=RARELY)
    fill(node, 5)
    restart(node, "--appendonly", "yes")
    node.call("SET", "logged", 1)
    crash_and_restart(node)
    assert node.call("DBSIZE") == 6


def test_a_stale_log_does_not_replace_a_later_snapshot(cluster):
    node = cluster.node(save=RARELY, appendonly="yes")
    node.call("SET", "key", "old")
    restart(node)
    assert "The snapshot has changes" not in node.log()
    restart(node, "--appendonly", "no")
    assert "is not loaded, since appendonly is off" in node.log()
    node.call("SET", "key", "new")
    restart(node, "--appendonly", "yes")
    assert node.call("GET", "key") == b"new"
    assert LOG + ".old" in data_files(node)


def test_a_start_that_forgot_appendonly_does_not_displace_the_log(cluster):
    node = cluster.node(save=RARELY, appendonly="yes")
    node.call("SET", "key", "logged")
    crash_and_restart(node, "--appendonly", "no")
    assert node.call("DBSIZE") == 0
    restart(node, "--appendonly", "yes")
    assert node.call("GET", "key") == b"logged"


@pytest.mark.parametrize("command", ["CONFIG SET appendonly yes", "BGREWRITEAOF"])
def test_a_log_that_was_not_loaded_is_kept_when_a_new_one_is_written(cluster, command):
    node = cluster.node(appendonly="yes")
    node.call("SET", "key", "logged")
    restart(node, "--appendonly", "no")
    unread = (node.directory / LOG).read_bytes()
    for each in command, "BGREWRITEAOF":
        node.call(*each.split())
        wait_until_idle(node)
    assert (node.directory / (LOG + ".old")).read_bytes() == unread


def test_a_backup_goes_before_the_log_of_a_node_that_never_had_data(cluster):
    source = cluster.node()
    fill(source, 5)
    source.call("SAVE")
    node = cluster.node(save=RARELY, appendonly="yes")
    node.stop()
    shutil.copy(source.directory / SNAPSHOT, node.directory)
    start(node)
    node.call("SET", "logged", 1)
    crash_and_restart(node)
    assert node.call("DBSIZE") == 6


def test_evicted_keys_stay_gone_after_a_crash(cluster):
    node = cluster.node(appendonly="yes", maxmemory_policy="allkeys-random")
    node.call("CONFIG", "SET", "maxmemory", int(node.info("memory")["used_memory"]) + 3_000_000)
    fill(node, 600, 10_000)
    node.call("CONFIG", "SET", "maxmemory", 0)
    node.call("SET", "last", 1)
    kept = sorted(node.call("KEYS", "*"))
    assert 1 < len(kept) < 600
    crash_and_restart(node)
    assert sorted(node.call("KEYS", "*")) == kept


def test_a_failing_log_refuses_the_writes_of_scripts_and_transactions(cluster, disk):
    node = cluster.node(appendonly="yes", environment=disk.environment)
    node.call("SET", "key", "kept")
    queued = node.connect()
    assert queued.pipeline([("MULTI",), ("SET", "key", "queued")]) == ["OK", "QUEUED"]
    script = "return redis.call(unpack(ARGV))"
    with disk.fault("full"):
        assert node.attempt("EVAL", script, 0, "SET", "unsafe", 1).code == "MISCONF"
        assert "MISCONF" in node.attempt("EVAL", script, 0, "SET", "key", "scripted").text
        assert "MISCONF" in queued.attempt("EXEC").text
        assert node.call("EVAL", script, 0, "GET", "key") == b"kept"
    wait_for_info(node, aof_last_write_status="ok")


def test_a_replica_with_a_full_disk_follows_on_and_catches_its_log_up(cluster, disk):
    primary = cluster.node()
    replica = cluster.replica(primary, appendonly="yes", environment=disk.environment)
    wait_until_idle(replica)
    with disk.fault("full"):
        fill(primary, 10)
        wait_for_info(replica, aof_last_write_status="err")
        primary.call("SET", "later", 1)
        wait_for_sync(primary, replica)
        assert primary.call("WAITAOF", 0, 1, 1) == [0, 0]
    replica.call("CONFIG", "SET", "appendfsync", "always")
    assert primary.call("WAITAOF", 0, 1, 0) == [0, 1]
    replica.kill()
    assert "11 keys" in run(replica, "--check", LOG).stdout


LONG_SCRIPT = """
local value = string.rep('x', 1000000)
for i = 1, 200 do redis.call('SET', 'key', value .. i) end
while ARGV[1] do end
"""


@pytest.mark.release_build
def test_a_long_script_goes_to_the_file_as_it_runs(cluster, build):
    node = cluster.node(appendonly="yes", auto_aof_rewrite_percentage=0)
    wait_until_idle(node)
    node.call("EVAL", LONG_SCRIPT, 0)
    if build.name not in ("sanitize", "threads"):
        assert node.memory_bytes("VmHWM") < 150_000_000
    crash_and_restart(node)
    assert node.call("GETRANGE", "key", -4, -1) == b"x200"


def test_the_part_of_a_script_that_is_in_the_file_does_not_count(cluster):
    node = cluster.node(appendonly="yes")
    node.call("SET", "key", "before")
    node.connect().send("EVAL", LONG_SCRIPT, 0, "for ever")
    wait_for(lambda: (node.directory / LOG).stat().st_size > 10_000_000, "a part of the script")
    crash_and_restart(node)
    assert node.call("GET", "key") == b"before"
