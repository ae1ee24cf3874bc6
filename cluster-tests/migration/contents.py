"""Putting data into servers of either kind, and comparing what they hold."""

import random
import re
import shutil
from pathlib import Path
from typing import Any, Iterable, Optional

from compat.families import FAMILIES
from compat.generator.grammar import Draw
from compat.generator.versions import NEW_STREAM_FIELDS, is_comparable, text_of
from support import Cluster, Error, Node, Program, Record, as_dict, dump, wait_for
from support.dump import differences

LIBRARY = "#!lua name=moved\nredis.register_function('answer', function() return 42 end)"
FAR_MS = 32_000_000_000_000
LAST_FIELD_DEADLINE_MS = 2**46 - 1
# For `left_out`, beside the names of a stream's fields.
EMPTY_CONSUMERS = b"empty consumers"

# Commands that a peer gets wrong, so that its replicas, or lapse, end with other data than it.
# A BITFIELD that fails grows the string, and tells no replica.
# A trim with ACKED may stop early, at the end of one of the peer's own nodes.
FAULTS_OF_ALL_PEERS = [r"BITFIELD .*OVERFLOW FAIL", r"\bX(ADD|TRIM) .*ACKED"]
FAULTS_OF_REDIS_7_0 = [r"LREM \S+ -9223372036854775808"]
# It stores members for a negative offset, if the set is in its large encoding.
FAULTS_OF_VALKEY = [r"ZRANGESTORE .*LIMIT -"]

# A HyperLogLog in a key that other families edit as a string: that lays bare its cached count, or
# damages it, after which the peers add to it and lapse does not.
SHARED_HYPERLOGLOG = r"\bPF(ADD|MERGE) (?!COUNTER:)"
MAY_BLOCK = re.compile(rb"B[LRZ]|XREAD|WAIT", re.IGNORECASE)


def is_valkey(program: Program) -> bool:
    return "valkey" in program.banner.lower()


def faults_of(program: Program) -> re.Pattern[str]:
    faults = [] if program.is_lapse else [
        *FAULTS_OF_ALL_PEERS, SHARED_HYPERLOGLOG, *(FAULTS_OF_VALKEY if is_valkey(program) else ()),
        *(FAULTS_OF_REDIS_7_0 if program.version < (7, 2) else ())]
    return re.compile("|".join(faults) or "(?!)")


def write_all(node: Node, commands: Iterable[Any]) -> None:
    errors = [reply for reply in node.client.pipeline(commands) if isinstance(reply, Error)]
    assert not errors, errors


class RandomWriter:
    """Sends the commands of the random comparison, whatever the server makes of them."""

    def __init__(self, node: Node, seed: int, short_lives: bool = False) -> None:
        self.client = node.connect()
        faults = faults_of(node.program)
        versions = frozenset({node.program.version if node.program.version >= (8, 0) else (8, 8)})

        def allows(command: Any) -> bool:
            """Also leaves out the numbers that overflow in Redis."""
            return (is_comparable(versions, command) and
                    not faults.search(text_of(command)))
        self.draw = Draw(random.Random(seed), short_lives=short_lives, allows=allows)

    def fill(self, family: str, size: int) -> None:
        self.draw.size = size
        self._send(step.command for step in FAMILIES[family].opening(self.draw, 2))

    def write(self, family: str, count: int) -> None:
        self._send(step.command for step in FAMILIES[family].steps(self.draw, count))

    def _send(self, commands: Iterable[Any]) -> None:
        """Valkey 9.1 may leave what follows a blocked command unparsed until more input comes, so
        such a command ends its pipeline."""
        batch = []
        for command in commands:
            batch.append(command)
            if MAY_BLOCK.match(command[0]):
                self.client.pipeline(batch)
                batch.clear()
        self.client.pipeline(batch)

    def fill_databases(self) -> None:
        """Every type, small and large, each size in a database of its own."""
        for database, size in enumerate((5, 40, 700)):
            self.client.call("SELECT", database)
            self.fill("dump", size)
            for family in "hashes", "streams", "zsets", "hyperloglog":
                self.fill(family, size)
                self.write(family, 60)
        self.client.call("FUNCTION", "LOAD", "REPLACE", LIBRARY)


def _is_left_out(part: dict[bytes, Any], left_out: tuple[bytes, ...]) -> bool:
    """Of a group or a consumer."""
    is_empty_consumer = b"consumers" not in part and not part[b"pending"]
    return not part[b"name"] or is_empty_consumer and EMPTY_CONSUMERS in left_out


def _common_part(value: Any, left_out: tuple[bytes, ...]) -> Any:
    if isinstance(value, list):
        return [_common_part(part, left_out) for part in value
                if not (isinstance(part, dict) and _is_left_out(part, left_out))]
    if isinstance(value, dict):
        return {name: _common_part(part, left_out) for name, part in value.items()
                if not name.startswith(left_out)}
    return value


def contents(node: Node, left_out: tuple[bytes, ...] = NEW_STREAM_FIELDS) -> dict[Any, Record]:
    """Without the consumer that stands in for XNACK, and a HyperLogLog's cached count."""
    data: dict[Any, Record] = dict(dump(node))
    for key, record in data.items():
        if record.type == "stream":
            data[key] = record._replace(value=_common_part(record.value, left_out))
        elif record.type == "hash" and (is_valkey(node.program) or node.program.is_lapse):
            # Valkey's replica lists a field past its deadline, and then knows nothing of it.
            # Both may hold a later deadline than Redis can.
            fields = {name: (value, min(deadline_ms, LAST_FIELD_DEADLINE_MS))
                      for name, (value, deadline_ms) in record.value.items()
                      if deadline_ms != -2 or node.program.is_lapse}
            data[key] = record._replace(value=fields)
        elif record.type == "string" and record.value.startswith(b"HYLL"):
            data[key] = record._replace(value=record.value[:8] + record.value[16:])
    if not node.program.is_lapse:
        data = {key: record for key, record in data.items() if record.value != {}}
    for library in map(as_dict, node.call("FUNCTION", "LIST", "WITHCODE")):
        data[-1, library[b"library_name"]] = Record("library", library[b"library_code"], -1)
    return data


def assert_same_contents(left: Node, right: Node, left_out: tuple[bytes, ...] = ()) -> None:
    # Earlier versions, and Valkey, which came from one, work a group's lag out in another way.
    if min(left.program.version, right.program.version) < (7, 4) or any(
            is_valkey(node.program) for node in (left, right)):
        left_out += (b"lag",)
    if any(is_valkey(program) or not program.is_lapse and program.version < (8, 8)
           for program in (left.program, right.program)):
        left_out += NEW_STREAM_FIELDS
    found = differences(contents(left, left_out), contents(right, left_out))
    assert not found, f"{len(found)} keys differ:\n" + "\n".join(found[:10])


def folder_with(cluster: Cluster, source: Optional[Path] = None, name: str = "dump.rdb") -> Path:
    """A new folder, with a copy of the file or folder in it."""
    folder = cluster.directory / f"data{len(list(cluster.directory.glob('data*')))}"
    folder.mkdir()
    if source is not None and source.is_dir():
        shutil.copytree(source, folder / name)
    elif source is not None:
        shutil.copyfile(source, folder / name)
    return folder


def wait_until_loaded(node: Node) -> Node:
    wait_for(lambda: node.info("persistence")["loading"] == "0", "the load")
    return node


def node_from(cluster: Cluster, source: Path, name: str = "dump.rdb",
              program: Optional[Program] = None, **directives: Any) -> Node:
    return wait_until_loaded(
        cluster.node(program, dir=folder_with(cluster, source, name), **directives))
