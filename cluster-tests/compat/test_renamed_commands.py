"""rename-command."""

import shutil
from pathlib import Path

import pytest

from support import wait_for, wait_for_sync

from .side_by_side import assert_same_replies
from .test_command_docs import described

pytestmark = pytest.mark.lapse_only

RENAMES = """
rename-command FLUSHALL ""
rename-command KEYS ""
rename-command config Settings
rename-command SET first
rename-command first put
rename-command DEL drop
rename-command PEXPIREAT ""
rename-command EXEC commit
rename-command INCR swap
rename-command DECR INCR
rename-command swap DECR
"""

SESSION = """
    FLUSHALL now
    "" now
    SET k 1
    first k 1
    PUT k 1
    PUT k
    INCR k
    GET k
    DECR k
    settings GET hz
    settings nosuch
    MULTI
    put j 2
    commit
    MULTI
    KEYS *
    commit
    EVAL "return redis.call('put', 'k', 3)" 0
    EVAL "return redis.pcall('set', 'k', 3)" 0
    COMMAND INFO set flushall
    COMMAND DOCS keys
    COMMAND GETKEYS put k v
    COMMAND LIST FILTERBY PATTERN flush*
    ACL SETUSER a on nopass ~* +@all -set -flushall -config|set
    ACL SETUSER a -put
    ACL DRYRUN a put k v
    ACL DRYRUN a set k v
    AUTH a x
    put k v
    settings SET hz 5
    drop k
"""


@pytest.fixture
def renames(tmp_path):
    (tmp_path / "renames.conf").write_text(f'save ""\n{RENAMES}')
    return tmp_path / "renames.conf"


def test_commands_are_renamed_as_in_redis(cluster, node, redis, renames):
    renamed = cluster.node(config=renames)
    assert_same_replies(renamed, cluster.node(redis, config=renames), SESSION)
    assert described(node).keys() - described(renamed).keys() == {"flushall", "keys", "pexpireat"}
    assert renamed.call("COMMAND", "COUNT") == node.call("COMMAND", "COUNT") - 3
    assert "cmdstat_set" in renamed.info("commandstats")


def test_a_rewrite_keeps_renames_and_a_flag_keeps_its_secret(cluster, renames):
    node = cluster.node(config=renames, rename_command=("GET", "hidden"))
    assert b"hidden" not in Path(f"/proc/{node.pid}/cmdline").read_bytes()
    node.call("settings", "REWRITE")
    node.stop()
    node.start()
    assert node.client.pipeline([("put", "k", 1), ("hidden", "k")]) == ["OK", b"1"]
    assert "unknown command" in node.attempt("FLUSHALL").text


def write_by_new_names(node):
    """Redis passes some of these on as they are, and others under a name that is not in use."""
    for command in [("put", "a", 5), ("INCR", "a"), ("put", "b", 1, "EX", 1000), ("put", "c", 1),
                    ("drop", "c"), ("EXPIRE", "a", 1000), ("put", "d", 1), ("GETDEL", "d"),
                    ("MULTI",), ("DECR", "n"), ("DECR", "n"), ("commit",)]:
        node.call(*command)


def assert_has_those_writes(node):
    assert node.call("MGET", "a", "b", "c", "d", "n") == [b"4", b"1", None, None, b"2"]
    assert node.call("TTL", "a") > 0


def test_a_redis_with_the_same_renames_is_followed(cluster, redis, renames):
    primary = cluster.node(redis, config=renames)
    node = cluster.node(config=renames, replicaof=("127.0.0.1", primary.port))
    wait_for_sync(primary, node)
    write_by_new_names(primary)
    wait_for_sync(primary, node)
    wait_for(lambda: node.info("replication")["replica_lag_ms"] != "-1", "a known lag")
    assert_has_those_writes(node)
    assert primary.info("stats")["sync_full"] == "1"


def test_an_append_only_file_with_new_names_is_imported(cluster, redis, renames, tmp_path):
    source = cluster.node(redis, config=renames, appendonly="yes")
    write_by_new_names(source)
    source.stop()
    shutil.copytree(source.directory / "appendonlydir", tmp_path / "moved" / "appendonlydir")
    node = cluster.node(config=renames, appendonly="yes", dir=tmp_path / "moved")
    wait_for(lambda: node.info("persistence")["loading"] == "0", "the import")
    assert_has_those_writes(node)


def test_replicas_need_only_agree_on_the_commands_that_open_a_link(cluster, renames, tmp_path):
    link = "rename-command AUTH login\nrename-command LAPSE.SYNC follow\nmasterauth secret\n"
    (tmp_path / "replica.conf").write_text(link)
    renames.write_text(f"{renames.read_text()}{link}requirepass secret")
    primary = cluster.node(config=renames)
    primary.call("login", "secret")
    replica = cluster.replica(primary, config=tmp_path / "replica.conf")
    write_by_new_names(primary)
    wait_for_sync(primary, replica)
    assert_has_those_writes(replica)


def test_without_sync_and_psync_no_replica_gets_the_data(cluster, renames):
    renames.write_text('rename-command SYNC ""\nrename-command PSYNC ""')
    assert "unknown command" in cluster.node(config=renames).attempt("LAPSE.SYNC", "a", "b").text
