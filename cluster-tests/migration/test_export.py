"""The way back: --export-rdb."""

import pytest

from compat.expiry import expire_now, lazy_node
from compat.generator.versions import NEW_STREAM_FIELDS
from support import run

from .contents import (FAR_MS, RandomWriter, assert_same_contents, contents, folder_with,
                       is_valkey, node_from, write_all)
from .sample_data import COMMANDS


def export(node, out, *arguments, flag="--export-rdb"):
    result = run(node.program.path, "--dir", node.directory, *arguments, flag, out)
    assert result.returncode == 0, result
    return result.stdout


def drop_field_deadlines(node):
    for (database, key), record in contents(node).items():
        if record.type == "hash":
            write_all(node, [("SELECT", database),
                             ("HPERSIST", key, "FIELDS", len(record.value), *record.value)])


def test_random_data_loads_in_a_peer(cluster, peer, seeds, tmp_path):
    for seed in seeds:
        node = cluster.node()
        RandomWriter(node, seed).fill_databases()
        if peer.version < (7, 4):
            drop_field_deadlines(node)
        node.call("SAVE")
        out = tmp_path / f"{seed}.rdb"
        export(node, out, flag="--export-valkey-rdb" if is_valkey(peer) else "--export-rdb")
        assert_same_contents(node, node_from(cluster, out, program=peer), NEW_STREAM_FIELDS)


@pytest.mark.parametrize("flag, header", [("--export-rdb", b"REDIS0012"),
                                          ("--export-valkey-rdb", b"VALKEY080")])
def test_field_deadlines_come_back(cluster, node, tmp_path, flag, header):
    write_all(node, [*COMMANDS, ("SAVE",)])
    export(node, tmp_path / "out.rdb", flag=flag)
    assert (tmp_path / "out.rdb").read_bytes().startswith(header)
    assert_same_contents(node, node_from(cluster, tmp_path / "out.rdb"))


def test_what_is_due_stays_out_and_does_not_raise_the_version(cluster, redis, tmp_path):
    node = lazy_node(cluster)
    write_all(node, [("SET", "kept", 1, "PXAT", FAR_MS), ("SET", "due", 1),
                     ("HSET", "h", "due", 1, "kept", 2), ("HPEXPIRE", "h", 1, "FIELDS", 1, "due")])
    expire_now(node, "due")
    node.call("SAVE")
    assert "2 keys" in export(node, tmp_path / "out.rdb")
    assert (tmp_path / "out.rdb").read_bytes().startswith(b"REDIS0009")
    assert_same_contents(node, node_from(cluster, tmp_path / "out.rdb", program=redis))


@pytest.mark.parametrize("arguments", [(), ("--appendonly", "yes")])
def test_the_log_of_a_running_node_is_not_passed_over(cluster, tmp_path, arguments):
    node = cluster.node(appendonly="yes")
    write_all(node, [("SET", "k", "old"), ("SAVE",), ("SET", "k", "new")])
    node.call("WAITAOF", 1, 0, 0)
    export(node, tmp_path / "out.rdb", *arguments)
    assert node_from(cluster, tmp_path / "out.rdb").call("GET", "k") == b"new"


def test_failures_leave_files_alone(cluster, node, tmp_path):
    def failure(folder, out):
        result = run(node.program.path, "--dir", folder, "--export-rdb", out)
        assert result.returncode == 1
        return result.stderr
    write_all(node, [("SET", "k", "v"), ("SAVE",)])
    taken = node.directory / "dump.rdb"
    before = taken.read_bytes()
    assert "exists" in failure(node.directory, taken) and taken.read_bytes() == before
    (tmp_path / "other.rdb.tmp").touch()
    assert "other.rdb.tmp exists" in failure(node.directory, tmp_path / "other.rdb")
    assert "Cannot write" in failure(node.directory, tmp_path / "nowhere" / "out.rdb")
    assert "no data file" in failure(folder_with(cluster), tmp_path / "out.rdb")
    assert not (tmp_path / "out.rdb").exists()
