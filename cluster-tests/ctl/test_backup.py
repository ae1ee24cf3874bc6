"""backup and restore, and the command beneath restore."""

import random
import stat

import pytest

from support import ReplyError, assert_same_data, dump, run, wait_for, wait_for_sync

from .ctl import DECLINED, FAILED, fill

LIBRARY = "#!lua name=kept\nredis.register_function('kept', function() return 7 end)"


@pytest.fixture
def original(cluster):
    node = cluster.node()
    fill(node, "old")
    node.call("SET", "noise", random.Random(1).randbytes(700_000))
    node.call("FUNCTION", "LOAD", LIBRARY)
    with node.connect() as other:
        other.call("SELECT", 3)
        other.call("SET", "elsewhere", 1)
    return node


@pytest.fixture
def backup(ctl, original, tmp_path):
    ctl(original, "backup", tmp_path / "backup.rdb")
    return tmp_path / "backup.rdb"


def send(connection, data):
    connection.call("LAPSE.RESTORE", "BEGIN")
    connection.call("LAPSE.RESTORE", "PIECE", data)
    return connection.call("LAPSE.RESTORE", "END")


def test_a_backup_is_a_private_file_that_redis_loads(cluster, original, backup, redis):
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    if redis.version < (7, 4):
        pytest.skip("needs Redis 7.4: install micromamba")
    peer = cluster.node(redis, dir=backup.parent, dbfilename=backup.name)
    wait_for(lambda: peer.info()["loading"] == "0")
    assert_same_data(original, peer)


def test_a_backup_that_breaks_off_leaves_the_last_one(ctl, cluster, original, backup):
    before = backup.read_bytes()
    original.call("SET", "later", 1)
    relay = cluster.relay(original)
    relay.allow(100_000)
    error = ctl(relay, "backup", backup, "--wait", "1s", code=FAILED)["error"]
    assert "broke off" in error
    assert backup.read_bytes() == before
    assert [path.name for path in backup.parent.glob("backup*")] == [backup.name]
    assert "No such file" in ctl(original, "backup", backup.parent / "a/b", code=FAILED)["error"]


def test_restore_replaces_all_and_replicas_follow(ctl, cluster, original, backup):
    primary, replica = cluster.primary_with_replicas(save="3600 1")
    chained = cluster.replica(replica)
    fill(primary, "new", 20)
    asked = ctl.text(replica, "restore", backup, stdin="n\n", code=DECLINED)
    assert "has 25 keys, and the backup has 207" in asked.stdout
    assert primary.call("DBSIZE") == 25
    assert ctl(replica, "restore", backup, stdin="y\n")["shards"] == [{"name": "main", "keys": 207}]
    for node in primary, replica, chained:
        wait_for(lambda: node.attempt("PING") == "PONG")
        assert_same_data(original, node)
    assert primary.call("FCALL", "kept", 0) == 7
    assert replica.info()["set_aside_files"] == "0"
    primary.call("SET", "after", 1)
    wait_for_sync(primary, replica, chained)
    assert chained.call("GET", "after") == b"1"


@pytest.mark.parametrize("files", [{"save": "3600 1"}, {"appendonly": "yes"}, {}], ids=str)
def test_no_recovery_undoes_a_restore(ctl, cluster, original, backup, files):
    primary = cluster.node(**files)
    relay = cluster.relay(primary)
    absent = cluster.replica(primary, relay)
    if not files:
        cluster.replica(primary)
    fill(primary, "new")
    wait_for_sync(primary, absent)
    relay.cut()
    wait_for(lambda: absent.info()["master_link_status"] == "down")
    ctl(primary, "restore", backup, "--yes")
    primary.kill()
    relay.heal()
    primary.start()
    wait_for(lambda: primary.attempt("EXISTS", "noise") == 1)
    wait_for(lambda: absent.attempt("EXISTS", "noise") == 1)
    assert_same_data(original, primary)
    assert_same_data(original, absent)


def test_a_bad_file_changes_nothing(ctl, node, backup, tmp_path):
    fill(node, "new")
    before, good = dump(node), backup.read_bytes()
    flipped = good[:400_000] + bytes([good[400_000] ^ 1]) + good[400_001:]
    for data, cause in [(b"", "ends before"), (good[:-1], "ends before"), (flipped, "checksum"),
                        (good[:len(good) // 2], "ends before"), (good + b"x", "after the end"),
                        (b"SET key value\r\n" * 50_000, "offset 0")]:
        (tmp_path / "bad.rdb").write_bytes(data)
        error = ctl(node, "restore", tmp_path / "bad.rdb", "--yes", code=FAILED)["error"]
        assert cause in error and "Nothing was changed" in error
    assert "No such file" in ctl(node, "restore", tmp_path / "absent", code=FAILED)["error"]
    assert "backup.json" in ctl(node, "restore", tmp_path, code=FAILED)["error"]
    assert dump(node) == before


def test_a_backup_that_does_not_fit_evicts_nothing(ctl, cluster, backup):
    node = cluster.node(maxmemory="1mb", maxmemory_policy="allkeys-lru")
    for n in range(100):
        node.call("SET", n, "v" * 5000)
    assert "maxmemory" in ctl(node, "restore", backup, "--yes", code=FAILED)["error"]
    assert node.call("DBSIZE") == 100 and node.info()["evicted_keys"] == "0"


def test_restore_needs_the_rights_of_an_admin(ctl, node, backup):
    node.call("ACL", "SETUSER", "app", "on", ">secret", "~*", "+@all", "-@admin")
    login = ["--user", "app", "-a", "secret"]
    assert "NOPERM" in ctl(node, *login, "restore", backup, "--yes", code=FAILED)["error"]
    assert "NOPERM" in ctl(node, *login, "backup", backup, code=FAILED)["error"]
    node.call("ACL", "SETUSER", "app", "-@all", "+@admin", "+@dangerous", "+@connection")
    ctl(node, *login, "restore", backup, "--yes")
    ctl(node, *login, "backup", backup)


def test_a_restore_belongs_to_one_connection_of_a_primary(cluster, backup):
    primary, replica = cluster.primary_with_replicas()
    assert replica.attempt("LAPSE.RESTORE", "BEGIN").code == "READONLY"
    with primary.connect() as first:
        assert send(first, backup.read_bytes()) == 207
        for step in "BEGIN", "COMMIT":
            assert primary.attempt("LAPSE.RESTORE", step).code == "ERR"
    wait_for(lambda: primary.attempt("LAPSE.RESTORE", "BEGIN") == "OK")
    primary.call("LAPSE.RESTORE", "PIECE", backup.read_bytes()[:-1])
    with pytest.raises(ReplyError, match="No whole file"):
        primary.call("LAPSE.RESTORE", "COMMIT")
    assert primary.call("DBSIZE") == 0


def test_clients_notice_a_restore(node, backup):
    blocked, watching = node.connect(), node.connect()
    blocked.send("BLPOP", "old:list", 0)
    watching.call("WATCH", "old:1")
    wait_for(lambda: node.info()["blocked_clients"] == "1")
    send(node.client, backup.read_bytes())
    node.call("LAPSE.RESTORE", "COMMIT")
    assert blocked.read() == [b"old:list", b"0"]
    assert not isinstance(watching.pipeline([("MULTI",), ("PING",), ("EXEC",)])[2], list)


def test_a_file_of_redis_is_restored(ctl, cluster, node, redis, tmp_path):
    peer = cluster.node(redis)
    peer.call("HSET", "hash", "a", 1)
    peer.call("SET", "string", "v", "EX", 10000)
    assert run("redis-cli", "-p", peer.port, "--rdb", tmp_path / "redis.rdb").returncode == 0
    ctl(node, "restore", tmp_path / "redis.rdb", "--yes")
    assert_same_data(peer, node)
