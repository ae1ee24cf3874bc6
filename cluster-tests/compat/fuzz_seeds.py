"""Writes the inputs that the fuzzers start from: fuzz_seeds LAPSE_SERVER FOLDER"""

import contextlib
import hashlib
import random
import struct
import sys
import tempfile
from pathlib import Path
from typing import Iterator

from support import Cluster, Node, Program, encode, wait_for

from .families import FAMILIES
from .generator.grammar import Command, Draw

ROOT = Path(__file__).resolve().parents[2]
FILE_HEADER_BYTES = 16
PAYLOAD_TRAILER_BYTES = 10
OPERATIONS = b"""HELLO 3 SETNAME a;CLIENT TRACKING ON BCAST PREFIX k;SET k 1 PX 2;CLIENT LIST
ACL SETUSER a on >p ~k* &c* +@all -del (+get %R~x);AUTH a p;DEL k;ACL LOG;ACL GETUSER a;ACL LIST
SUBSCRIBE c;PSUBSCRIBE __key*;SSUBSCRIBE c;PING;RESET;PUBLISH c m;PUBSUB NUMSUB c
CONFIG SET expired-stream "s 5";SET k v PX 1;PING;PING;XRANGE s - +;CONFIG GET *ex*
COMMAND GETKEYS MSET a b;COMMAND DOCS get;COMMAND INFO set;SLOWLOG GET;LATENCY LATEST;INFO all
BLPOP l 0.01;RPUSH l a;MONITOR;MEMORY STATS;CLIENT PAUSE 2 WRITE;CLIENT KILL ID 9;CLIENT REPLY SKIP
CONFIG SET maxmemory 1 maxmemory-policy allkeys-lfu;SET k v;OBJECT FREQ k;MEMORY USAGE k"""
Seeds = Iterator[tuple[str, bytes]]


def command_runs() -> Iterator[list[Command]]:
    for family in FAMILIES.values():
        for seed in range(12):
            draw = Draw(random.Random(seed), short_lives=False, allows=lambda command: True)
            draw.size = 140 if seed == 0 else 3
            yield [step.command for step in (*family.opening(draw, 1), *family.steps(draw, 12))]


def stored_forms(node: Node, commands: list[Command]) -> Seeds:
    node.call("FLUSHALL")
    node.connect().pipeline(commands)
    node.call("SAVE")
    yield "rdb", (node.directory / "dump.rdb").read_bytes()
    node.call("BGREWRITEAOF")
    wait_for(lambda: node.info("persistence")["aof_rewrite_in_progress"] == "0")
    log = (node.directory / "appendonly.lapse-log").read_bytes()
    yield "files", log
    yield "frames", b"\0" + log[FILE_HEADER_BYTES:]
    for key in node.call("KEYS", "*"):
        yield "rdb", (node.call("DUMP", key) or b"")[:-PAYLOAD_TRAILER_BYTES]


def short_frames() -> Seeds:
    """Each type of frame on each link, with a few numbers in it. The target adds the checksums."""
    for body in b"\x08\x01", b"\x08\x00\x10\x01\x18\x02", b"\x09abcdefgh\x28\x01\x38\x01\x40\x01":
        for link in range(5):
            for kind in range(11):
                yield "frames", struct.pack("<BBBxxIII", link, 1, kind, len(body), 0, 0) + body


def samples() -> Seeds:
    for path in (ROOT / "cluster-tests").glob("*/samples/**/*.*"):
        is_own = ".lapse" in path.name
        yield "files" if is_own else "rdb", path.read_bytes()
        if is_own:
            yield "frames", b"\0" + path.read_bytes()[FILE_HEADER_BYTES:]
    for path in (ROOT / "node/tests/fuzz/inputs").iterdir():
        yield path.name.partition("-")[0], path.read_bytes()


def seeds(node: Node) -> Seeds:
    yield from samples()
    yield from short_frames()
    for line in OPERATIONS.splitlines():
        yield "requests", line.replace(b";", b"\r\n") + b"\r\n"
    yield "config", b'user a on >p ~k* %W~x &c* +@read -get +config|get (+set ~"a b")\n'
    settings = node.call("CONFIG", "GET", "*")
    for name, value in zip(settings[::2], settings[1::2]):
        yield "config", b"%s %s\n" % (name, value or b'""')
    for commands in command_runs():
        yield "requests", b"".join(encode(*command) for command in commands)
        yield from stored_forms(node, commands)


def main(server: str, folder: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        program = Program(str(Path(server).resolve()))
        with contextlib.closing(Cluster(program, Path(scratch))) as cluster:
            for target, data in seeds(cluster.node()):
                path = Path(folder, target, hashlib.sha1(data).hexdigest())
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)


if __name__ == "__main__":
    main(*sys.argv[1:])
