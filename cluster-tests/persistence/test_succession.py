"""Folders that have a snapshot of version 1, an RDB file, or both."""

import os
import shutil
import time

import pytest

from support import dump

from .files import (OLD_SNAPSHOT, RARELY, SNAPSHOT, crash_and_restart, start, wait_for_info,
                    wait_until_idle)
from .test_damage import SAMPLES

OLD_SAMPLE = SAMPLES / "version-1" / OLD_SNAPSHOT


def put(source, target, written_at):
    shutil.copyfile(source, target)
    os.utime(target, (written_at, written_at))


@pytest.fixture(params=["lapse", "redis"])
def backup(request, cluster):
    writer = cluster.node(request.getfixturevalue(request.param))
    writer.call("SET", "backup", 1)
    writer.call("SAVE")
    return writer.directory / SNAPSHOT


@pytest.fixture
def stopped(cluster, disk):
    node = cluster.node(save=RARELY, environment=disk.environment)
    node.kill()
    return node


def test_the_old_snapshot_beats_an_older_rdb_file_and_both_are_kept(stopped, backup):
    node, folder = stopped, stopped.directory
    put(backup, folder / SNAPSHOT, 1000)
    put(OLD_SAMPLE, folder / OLD_SNAPSHOT, 2000)
    start(node)
    wait_for_info(node, rdb_saves=1)
    data = dump(node)
    assert node.call("EXISTS", "backup") == 0 and node.call("FCALL", "answer", 0) == 42
    assert not (folder / OLD_SNAPSHOT).exists()
    assert (folder / "dump.lapse.old").read_bytes() == OLD_SAMPLE.read_bytes()
    kept = {*folder.glob("dump.rdb.from-redis"), *folder.glob("dump.rdb.old")}
    assert [file.read_bytes() for file in kept] == [backup.read_bytes()]
    crash_and_restart(node)
    assert dump(node) == data


def test_a_backup_that_is_put_in_place_later_wins(stopped, backup):
    put(OLD_SAMPLE, stopped.directory / OLD_SNAPSHOT, 1000)
    put(backup, stopped.directory / SNAPSHOT, 2000)
    start(stopped)
    assert stopped.call("KEYS", "*") == [b"backup"]
    assert f"{OLD_SNAPSHOT} is not loaded" in stopped.log()


def test_in_a_copied_folder_the_contents_tell_which_is_newer(stopped):
    later = time.time() + 10**9
    put(OLD_SAMPLE, stopped.directory / OLD_SNAPSHOT, later)
    stale = stopped.directory / SNAPSHOT
    stale.write_bytes(b"REDIS0009\xfa\5ctime\xc2\0\0\0\x40\0\5stale\0011\xff" + bytes(8))
    os.utime(stale, (later + 1, later + 1))
    start(stopped)
    assert stopped.call("EXISTS", "stale") == 0 and stopped.call("DBSIZE") > 0


@pytest.mark.timeout(600)  # It may have to build the release.
@pytest.mark.parametrize("rdb_is_later", [False, True])
def test_so_they_do_if_it_was_copied_right_after_the_stop(cluster, released, stopped, rdb_is_later):
    old = cluster.node(released)
    old.client.pipeline([("SET", "from", "old"), ("SAVE",)])
    saved_at = (old.directory / OLD_SNAPSHOT).stat().st_mtime
    put(old.directory / OLD_SNAPSHOT, stopped.directory / OLD_SNAPSHOT, saved_at + 5)
    made_at = int(saved_at) + (2 if rdb_is_later else -2)
    rdb = stopped.directory / SNAPSHOT
    rdb.write_bytes(b"REDIS0009\xfa\5ctime\xc2" + made_at.to_bytes(4, "little") +
                    b"\0\4from\3rdb\xff" + bytes(8))
    os.utime(rdb, (saved_at + (4 if rdb_is_later else 6),) * 2)
    start(stopped)
    assert stopped.call("GET", "from") == (b"rdb" if rdb_is_later else b"old")


def test_an_old_snapshot_opens_under_the_new_name(stopped):
    shutil.copyfile(OLD_SAMPLE, stopped.directory / SNAPSHOT)
    start(stopped)
    wait_for_info(stopped, rdb_saves=1)
    assert stopped.call("FCALL", "answer", 0) == 42
    assert (stopped.directory / "dump.rdb.old").read_bytes() == OLD_SAMPLE.read_bytes()


@pytest.mark.parametrize("fault", ["full", "syncs-fail"])
@pytest.mark.parametrize("name", [OLD_SNAPSHOT, SNAPSHOT])
def test_nothing_is_renamed_before_its_successor_is_safe(cluster, redis, stopped, disk, name,
                                                         fault):
    source = OLD_SAMPLE
    if name == SNAPSHOT:
        writer = cluster.node(redis)
        writer.client.pipeline([("SET", "key", 1), ("SAVE",)])
        source = writer.directory / SNAPSHOT
    shutil.copyfile(source, stopped.directory / name)
    with disk.fault(fault):
        stopped.start()
        wait_for_info(stopped, rdb_last_bgsave_status="err")
        data = dump(stopped)
        stopped.kill()
    assert (stopped.directory / name).read_bytes() == source.read_bytes()
    stopped.start()
    wait_until_idle(stopped)
    assert data and dump(stopped) == data
