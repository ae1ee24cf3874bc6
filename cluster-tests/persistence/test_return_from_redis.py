"""One folder that goes from lapse to Redis, and comes back."""

import os

import pytest

from support import wait_for

from .files import LOG, RARELY, SNAPSHOT, crash_and_restart, start, wait_for_info, wait_until_idle

pytestmark = pytest.mark.lapse_only

FILES = {"snapshot": {"save": RARELY}, "log": {"appendonly": "yes"},
         "both": {"save": RARELY, "appendonly": "yes"}}


def stopped_lapse(cluster, files):
    node = cluster.node(**FILES[files])
    wait_until_idle(node)
    node.call("SET", "writer", "lapse")
    node.call("SAVE")
    node.stop()
    return node


def run_redis(cluster, redis, folder, files):
    peer = cluster.node(redis, dir=folder, save=FILES[files].get("save", ""))
    wait_for_info(peer, loading=0)
    if "appendonly" in FILES[files]:
        peer.call("CONFIG", "SET", "appendonly", "yes")
        wait_for_info(peer, aof_rewrite_in_progress=0, aof_rewrite_scheduled=0)
    peer.call("SET", "writer", "redis")
    peer.stop()


@pytest.mark.parametrize("ours, theirs", [("log", "snapshot"), ("both", "both"), ("both", "log"),
                                          ("snapshot", "log")])
def test_what_redis_wrote_meanwhile_is_served_and_the_older_file_kept(cluster, redis, ours, theirs):
    node = stopped_lapse(cluster, ours)
    name = SNAPSHOT if ours == "snapshot" else LOG
    older = (node.directory / name).read_bytes()
    run_redis(cluster, redis, node.directory, theirs)
    start(node)
    assert node.call("GET", "writer") == b"redis"
    wait_for((node.directory / f"{name}.old").exists, "the older file to be kept")
    assert (node.directory / f"{name}.old").read_bytes() == older
    node.call("SET", "writer", "lapse again")
    node.call("SAVE")
    wait_until_idle(node)
    crash_and_restart(node)
    assert node.call("GET", "writer") == b"lapse again"


def test_an_append_only_folder_from_before_lapse_does_not_hide_a_later_rdb_file(cluster, redis):
    node = cluster.node(**FILES["both"])
    node.stop()
    run_redis(cluster, redis, node.directory, "log")
    start(node)
    node.call("SET", "later", 1)
    node.stop()
    run_redis(cluster, redis, node.directory, "snapshot")
    start(node)
    assert node.call("MGET", "writer", "later") == [b"redis", b"1"]


def test_a_redis_that_started_empty_takes_nothing_away(cluster, redis):
    node = stopped_lapse(cluster, "both")
    cluster.node(redis, dir=node.directory, **FILES["both"]).stop()
    start(node)
    assert node.call("GET", "writer") == b"lapse"


def test_an_old_file_of_redis_that_was_copied_later_does_not_count(cluster):
    node = stopped_lapse(cluster, "log")
    stale = node.directory / SNAPSHOT
    stale.write_bytes(b"REDIS0009\xfa\5ctime\xc2\0\0\0\x40\0\6writer\3old\xff" + bytes(8))
    os.utime(stale, ((node.directory / LOG).stat().st_mtime + 1,) * 2)
    start(node)
    assert node.call("GET", "writer") == b"lapse"
