"""How commands are judged whose replies are random or come in pages."""

from typing import Any

from support import Error

from .grammar import Command
from .pair import Pair


def both_succeed(pair: Pair, command: Command, actual: Any, expected: Any) -> bool:
    if isinstance(actual, Error) or isinstance(expected, Error):
        pair.check(command, actual, expected)
        return False
    return True


def whole_scan(pair: Pair, command: Command) -> None:
    """Follows the cursor to its end. An element may come twice, so sets are compared."""
    name = command[0].upper()
    replies = pair.call(*command)
    if not both_succeed(pair, command, *replies):
        return
    place = 1 if name == b"SCAN" else 2
    options = [option.upper() for option in command[place + 1:]]
    in_pairs = name in (b"HSCAN", b"ZSCAN") and not {b"NOVALUES", b"NOSCORES"} & set(options)
    found = []
    for client, (cursor, page) in zip(pair.clients, replies):
        elements = list(page)
        for _ in range(100_000):
            if type(cursor) is not bytes or type(page) is not list:
                pair.fail(command, f"not a cursor and an array: {cursor!r}, {page!r:.300}")
            if cursor == b"0":
                break
            cursor, page = client.call(*command[:place], cursor, *command[place + 1:])
            elements += page
        else:
            pair.fail(command, "the scan does not end")
        found.append(sorted(set(zip(elements[::2], elements[1::2]) if in_pairs else elements)))
    pair.check(command, found[0], found[1], "the whole scan")


def skeleton(reply: Any) -> Any:
    """The types and lengths of a reply, without its content."""
    if isinstance(reply, list):
        return type(reply).__name__, [skeleton(part) for part in reply]
    return type(reply).__name__


def flatten(reply: Any) -> list[Any]:
    if isinstance(reply, dict):
        reply = [list(item) for item in reply.items()]
    if isinstance(reply, list):
        return [leaf for part in reply for leaf in flatten(part)]
    return [] if reply is None else [reply]


def check_sample(pair: Pair, command: Command, replies: list[Any], population: list[Any],
                 width: int = 1) -> None:
    """Lapse's reply has the form of Redis's, and holds members, each once unless asked."""
    pair.check(command, skeleton(replies[0]), skeleton(replies[1]), "the form of the reply")
    leaves = flatten(replies[0])
    sample = [tuple(leaves[start:start + width]) for start in range(0, len(leaves), width)]
    if unknown := set(sample) - {member[:width] for member in population}:
        pair.fail(command, f"lapse returned what is not there: {unknown!r:.300}")
    may_repeat = len(command) > 2 and command[2].startswith(b"-")
    if not may_repeat and len(set(sample)) != len(sample):
        pair.fail(command, f"lapse returned a member twice: {sample!r:.300}")


def random_members(pair: Pair, command: Command) -> None:
    replies = pair.call(*command)
    if not both_succeed(pair, command, *replies):
        return
    # Read from lapse, to have scores in its spelling; other rows compare this reply with Redis's.
    name = command[0].upper()
    listings: dict[bytes, Command] = {
        b"RANDOMKEY": [b"KEYS", b"*"],
        b"SRANDMEMBER": [b"SMEMBERS", *command[1:2]],
        b"HRANDFIELD": [b"HGETALL", *command[1:2]],
        b"ZRANDMEMBER": [b"ZRANGE", *command[1:2], b"0", b"-1", b"WITHSCORES"],
    }
    leaves = flatten(pair.clients[0].call(*listings[name]))
    in_pairs = name in (b"HRANDFIELD", b"ZRANDMEMBER")
    population = list(zip(leaves[::2], leaves[1::2]) if in_pairs else zip(leaves))
    check_sample(pair, command, replies, population, 2 if len(command) == 4 else 1)
