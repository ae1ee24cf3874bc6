"""Which file a node starts from, and that a backup stands against the replicas."""

import select
import shutil

import pytest

from scenarios.sentinels import start_sentinels, wait_until_acquainted
from support import wait_for, wait_for_sync

from .files import LOG, RARELY, SNAPSHOT, crash_and_restart, fill, restart, start, write_all
from .outcomes import key_counts, node_from, served, set_aside_files

pytestmark = pytest.mark.lapse_only


def test_an_expiry_in_a_run_without_the_log_does_not_outrank_the_log(cluster):
    node = cluster.node(save=RARELY, appendonly="yes")
    write_all(node, [("SET", "brief", 1, "PX", 500), ("SAVE",)])
    fill(node, 5000)
    crash_and_restart(node, "--appendonly", "no")
    wait_for(lambda: node.call("DBSIZE") == 0, "the key to expire")
    restart(node, "--appendonly", "yes")
    assert node.call("DBSIZE") == 5000


def test_flushdb_leaves_the_snapshot(cluster):
    node = cluster.node(save=RARELY)
    fill(node, 10)
    write_all(node, [("SAVE",), ("FLUSHDB",)])
    wait_for(lambda: node.info("persistence")["rdb_bgsave_in_progress"] == "0")
    crash_and_restart(node)
    assert node.call("DBSIZE") == 10


def test_flushall_is_answered_once_it_is_saved(cluster, disk):
    node = cluster.node(save=RARELY, environment=disk.environment)
    fill(node, 10)
    node.call("SAVE")
    flusher = node.connect()
    with disk.fault("syncs-stall"):
        flusher.send("FLUSHALL")
        disk.wait_for_stall()
        assert not select.select([flusher.socket], [], [], 0)[0]
    assert flusher.read() == "OK"
    crash_and_restart(node)
    assert node.call("DBSIZE") == 0


def back_up_and_spoil(cluster, primary, *replicas):
    """Returns a backup of ten keys. The nodes then have a hundred."""
    fill(primary, 10)
    primary.call("SAVE")
    backup = shutil.copy(primary.directory / SNAPSHOT, cluster.directory / "backup")
    fill(primary, 100)
    wait_for_sync(primary, *replicas)
    return backup


def put_in_place(backup, node):
    shutil.copy(backup, node.directory / SNAPSHOT)
    (node.directory / LOG).unlink(missing_ok=True)


@pytest.mark.parametrize("appendonly", ["no", "yes"])
def test_a_backup_stands_also_over_a_crash(cluster, appendonly):
    primary, replica, late = cluster.primary_with_replicas(2, save=RARELY, appendonly=appendonly)
    backup = back_up_and_spoil(cluster, primary, replica, late)
    primary.stop()
    put_in_place(backup, primary)
    with late.paused():
        start(primary)
        crash_and_restart(primary)
    assert key_counts(primary, replica, late) == [10] * 3
    [file] = set_aside_files(late)
    assert node_from(cluster, file).call("DBSIZE") == 100


def test_the_manuals_restore_under_sentinels(cluster, redis):
    primary, *replicas = cluster.primary_with_replicas(2, save=RARELY)
    sentinels = start_sentinels(cluster, redis, primary, 3, "down-after-milliseconds cache 3000")
    wait_until_acquainted([sentinel.attempt for sentinel in sentinels], "cache")
    backup = back_up_and_spoil(cluster, primary, *replicas)
    for node in *sentinels, primary:
        node.stop()
    put_in_place(backup, primary)
    for node in primary, *sentinels:
        node.start()
    wait_until_acquainted([sentinel.attempt for sentinel in sentinels], "cache")
    for sentinel in sentinels:
        assert int(sentinel.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "cache")[1]) == primary.port
    assert key_counts(primary, *replicas) == [10] * 3


def test_a_restore_after_a_crash_leaves_no_setting_behind(cluster):
    config = cluster.directory / "lapse.conf"
    config.write_text("save 3600 1\n")
    primary = cluster.node(config=config)
    replica = cluster.replica(primary)
    backup = back_up_and_spoil(cluster, primary, replica)
    primary.kill()
    put_in_place(backup, primary)
    start(primary, "--recover-from-replicas", "no")
    del primary.arguments[-2:]
    assert key_counts(primary, replica) == [10, 10]
    write_all(primary, [("CONFIG", "REWRITE"), ("SET", "unsaved", 1), ("WAIT", 1, 0)])
    crash_and_restart(primary)
    assert served(primary, "GET", "unsaved") == b"1"
    assert key_counts(primary, replica) == [11, 11]
