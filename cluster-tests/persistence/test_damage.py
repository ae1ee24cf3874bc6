"""Files that are torn, damaged or from elsewhere, and the samples that must always open."""

import shutil
from pathlib import Path

import pytest

from support import assert_same_data

from . import every_type
from .files import (LOG, OLD_SNAPSHOT, RARELY, SNAPSHOT, crash_and_restart, fill, fill_with_noise,
                    refusal_to_start, run, start, wait_until_idle, write_all)

SAMPLES = Path(__file__).parent / "samples"
# Header of format version 2, with its checksum.
NEWER_HEADER = b"LAPSE\r\n\0\2\0\0\0" + bytes.fromhex("83aa4e31")


@pytest.fixture
def logged(cluster):
    """A stopped node whose log ends with a transaction, and where that starts."""
    node = cluster.node(appendonly="yes", recover_from_replicas="no")
    fill(node, 50)
    size = (node.directory / LOG).stat().st_size
    write_all(node, [("MULTI",), ("SET", "a", "a" * 250_000), ("SET", "b", "b" * 2000), ("EXEC",)])
    node.stop()
    return node, node.directory / LOG, size


def flipped(content, position):
    return content[:position] + bytes([content[position] ^ 1]) + content[position + 1:]


@pytest.mark.parametrize("tear", [
    lambda content, size: content[:size + 3],
    lambda content, size: content[:-1],
    lambda content, size: content[:size] + bytes(5000),
    lambda content, size: content[:-1500] + bytes(3000),
], ids=["in a header", "in the second frame", "zeroes", "zeroes inside a frame"])
def test_a_torn_tail_is_cut_off_with_its_whole_transaction(logged, tear):
    node, log, size = logged
    log.write_bytes(tear(log.read_bytes(), size))
    checked = run(node, "--check", LOG)
    assert checked.returncode == 1 and "torn tail" in checked.stderr
    assert "--aof-load-truncated yes" in refusal_to_start(node, "--aof-load-truncated", "no")
    start(node)
    assert f"of {log}, at offset {size}:" in node.log()
    assert node.call("DBSIZE") == 50
    node.call("SET", "next", 1)
    crash_and_restart(node)
    assert node.call("DBSIZE") == 51
    assert node.log().count("Cutting off") == 1


def test_damage_in_the_log_stops_the_start_and_leaves_the_file(logged):
    node, log, size = logged
    good = log.read_bytes()
    for position, offset, cause in [(size + 9, size, "corrupt header"),
                                    (size + 1000, size, "wrong checksum"),
                                    (len(good) - 1, None, "wrong checksum")]:
        log.write_bytes(flipped(good, position))
        refusal = refusal_to_start(node)
        assert f"{log} at offset {offset or ''}" in refusal and cause in refusal
        assert log.read_bytes() == flipped(good, position)


def test_a_bad_snapshot_stops_the_start_and_leaves_the_file(cluster):
    node = cluster.node(save=RARELY)
    fill(node, 50)
    node.call("MOVE", "key:1", 9)
    node.stop()
    file = node.directory / SNAPSHOT
    good = file.read_bytes()
    checked = run(node, "--check", SNAPSHOT)
    assert checked.returncode == 0 and "50 keys" in checked.stdout
    assert "raise `databases`" in refusal_to_start(node, "--databases", 4)
    for content, cause in [(flipped(good, good.index(b"key:7") + 8), "checksum"),
                           (flipped(good, 30), "checksum"),
                           (good[:-1], "ends before all of its data"),
                           (good + b"\n", "bytes after the end"),
                           (b"", "cut short"),
                           (b"port 6379\n", "not that of an RDB file"),
                           (b"REDIS0099" + good[9:], "RDB version 99")]:
        file.write_bytes(content)
        refusal = refusal_to_start(node)
        assert str(file) in refusal and "offset" in refusal and cause in refusal
        assert file.read_bytes() == content
    assert "No such file" in run(node, "--check", "absent").stderr
    assert "needs the name of a file" in run(node, "--check").stderr
    assert "one at a time" in run(node, "--check", SNAPSHOT, "--check", SNAPSHOT).stderr


def test_a_bad_snapshot_of_version_1_stops_the_start_and_leaves_the_file(cluster):
    node = cluster.node()
    node.stop()
    file = node.directory / OLD_SNAPSHOT
    good = (SAMPLES / "version-1" / OLD_SNAPSHOT).read_bytes()
    file.write_bytes(good)
    assert "is sound" in run(node, "--check", OLD_SNAPSHOT).stdout
    assert "raise 'databases'" in refusal_to_start(node, "--databases", 2)
    for content, cause in [(flipped(good, len(good) // 2), "wrong checksum"),
                           (good[:-1], "ends before all of its data"),
                           (good + b"\n", "bytes after the end"),
                           (b"", "is empty"),
                           (b"port 6379\n", "not a lapse file"),
                           (b"REDIS0012", "an RDB file"),
                           (good.replace(b"\r\n", b"\n"), "converts line ends"),
                           (flipped(good, 8), "header is damaged"),
                           (NEWER_HEADER + good[16:], "format version 2")]:
        file.write_bytes(content)
        refusal = refusal_to_start(node)
        assert f"{file} at offset" in refusal and cause in refusal
        assert file.read_bytes() == content


def test_damage_that_is_found_late_ends_the_node_without_a_save(cluster, disk):
    node = cluster.node(save=RARELY, environment=disk.environment)
    fill_with_noise(node, 300, 1000)
    node.stop()
    file = node.directory / SNAPSHOT
    damaged = flipped(file.read_bytes(), 300_000)
    file.write_bytes(damaged)
    with disk.fault("reads-are-slow"):
        node.start()
        assert node.attempt("PING").code == "LOADING"
    assert node.wait_for_exit() == 1
    assert "checksum that does not match" in node.log()
    assert file.read_bytes() == damaged


def write_samples(node):
    """How the samples were made, with `appendonly yes`."""
    write_all(node, every_type.commands("copied:"))
    node.call("BGREWRITEAOF")
    wait_until_idle(node)
    write_all(node, every_type.commands("logged:"))


@pytest.mark.parametrize("name, appendonly", [(OLD_SNAPSHOT, "no"), (LOG, "yes")])
def test_format_version_1_opens(cluster, tmp_path, name, appendonly):
    shutil.copy(SAMPLES / "version-1" / name, tmp_path)
    loaded = cluster.node(dir=tmp_path, appendonly=appendonly)
    wait_until_idle(loaded)
    expected = cluster.node()
    write_samples(expected)
    assert_same_data(loaded, expected)
    assert loaded.call("FCALL", "answer", 0) == 42
