"""What the tests of moves share."""

import contextlib
from typing import Any, Iterator

from support import Node, as_dict, wait_for
from support.shards import Shards, slot_of

# Of two even shards, these are s0's. Keys with the first tag lie in them, and with the second in
# the rest of s0's.
MOVED = (0, 4095)
MOVES, STAYS, THEIRS = "{b}", "{c}", "{a}"
assert slot_of(MOVES) <= MOVED[1] < slot_of(STAYS) < 8192 <= slot_of(THEIRS)


def status(source: Node) -> dict[str, Any]:
    return {name.decode(): value.decode() if isinstance(value, bytes) else value
            for name, value in as_dict(source.call("LAPSE.SLOTS", "STATUS")).items()}


def outcome(source: Node) -> dict[str, Any]:
    wait_for(lambda: status(source)["state"] in ("done", "failed"), "the move to end")
    return status(source)


def start(source: Node, target: str = "s1") -> None:
    assert source.call("LAPSE.SLOTS", "MOVE", target, *MOVED) == "OK"


def fill(node: Node, tag: str, count: int, size: int = 10) -> None:
    replies = node.client.pipeline(("SET", f"{tag}{index}", str(index).ljust(size, "."))
                                   for index in range(count))
    assert set(replies) == {"OK"}


def stored_keys(node: Node) -> int:
    """With those that are hidden."""
    return int(as_dict(node.call("MEMORY", "STATS"))[b"keys.count"])


@contextlib.contextmanager
def copied(shards: Shards, count: int) -> Iterator[None]:
    """s1 has staged the `count` keys of the move, which cannot end while s0's writes are paused."""
    source = shards.groups["s0"][0]
    before = stored_keys(shards.groups["s1"][0])
    copy_count = source.log().count("has a copy of the slots")
    source.call("CLIENT", "PAUSE", 600_000, "WRITE")
    start(source)
    wait_for(lambda: source.log().count("has a copy of the slots") > copy_count, "the copy")
    wait_for(lambda: all(stored_keys(node) == before + count for node in shards.groups["s1"]),
             "the keys to be staged")
    yield
    if source.is_running:
        source.call("CLIENT", "UNPAUSE")


@contextlib.contextmanager
def finishing(shards: Shards, count: int) -> Iterator[None]:
    """s0 holds the slots' requests, and s1 takes its last message only after the block."""
    source, target = shards.primaries
    with copied(shards, count):
        target.call("CLIENT", "PAUSE", 600_000, "WRITE")
    wait_for(lambda: status(source)["state"] not in ("none", "copying"), "the hand-over")
    yield
    target.call("CLIENT", "UNPAUSE")
