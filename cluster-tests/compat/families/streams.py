"""Streams. Their ids lie in the future, which makes the id that `*` yields the same everywhere."""

from typing import Any, Iterator

from support.resp import Argument, Command

from ..generator.family import Family, Row
from ..generator.grammar import Command as Arguments, Draw
from ..generator.pair import Pair
from ..generator.procedures import both_succeed
from ..generator.shapes import Clock, opaque
from ..generator.words import number_between, one_of, value

FIRST_MS = 9 * 10**12
UINT64_MAX = 2**64 - 1
ODD_IDS = ("", "x", "1-x", "1-2-3", "-1", "1-", "0", "0-0", "0-1", 2**64, f"1-{2**64}", "(", "(-",
           "-", "+", "$", ">", "(0-0", f"({UINT64_MAX}-{UINT64_MAX}", "+1", " 1- 2")
ENTRY = "(member value)..."
TRIM = "(MAXLEN [=] length|MINID [=] old_id)"
REFERENCES = "[KEEPREF|DELREF|ACKED]"
PRODUCER = "(IDMP producer idempotent_id|IDMPAUTO producer)"
CLOCK_FIELDS = {b"idle", b"inactive", b"seen-time", b"active-time"}


def fill(draw: Draw, key: bytes) -> Iterator[Command]:
    length = min(draw.size, 1100)
    for n in range(length):
        yield "XADD", key, f"{FIRST_MS + n // 2}-{n % 2}", "field", n if n % 16 else value(draw)
    draw.stream_ms = max(draw.stream_ms, length // 2)
    yield "XGROUP", "CREATE", key, "g0", 0
    yield "XREADGROUP", "GROUP", "g0", "c0", "COUNT", length // 2, "STREAMS", key, ">"


def entry_id(draw: Draw) -> Argument:
    if draw.chance(0.04):
        return draw.word(*ODD_IDS)
    ms = FIRST_MS + draw.between(0, draw.stream_ms + 1)
    return draw.word(ms, f"{ms}-0", f"{ms}-1")


def next_id(draw: Draw) -> Argument:
    draw.stream_ms += 1
    return f"{FIRST_MS + draw.stream_ms}" + draw.pick("", "-0", "-1", "-*")


def bound(draw: Draw, open_end: str) -> Argument:
    return open_end if draw.chance(0.4) else draw.pick("", "", "(") + str(entry_id(draw))


def pending(reply: Any, _: Arguments) -> Any:
    """XPENDING's long form has each entry's idle time in third place."""
    if all(type(entry) is list and len(entry) == 4 for entry in reply):
        return [[*entry[:2], Clock(entry[2]), entry[3]] for entry in reply]
    return reply


def claimed(reply: Any, _: Arguments) -> Any:
    """With CLAIM, so has an entry of XREADGROUP."""
    if not isinstance(reply, (dict, list, tuple)):
        return reply
    streams = reply.items() if isinstance(reply, dict) else reply
    return type(reply), [(name, pending(entries, [])) for name, entries in streams]


def information(reply: Any, command: Arguments) -> Any:
    """Walks XINFO's maps, which RESP2 gives as flat arrays."""
    if type(reply) is list and (not reply or type(reply[0]) is not bytes):
        return [information(part, command) for part in reply]
    items = reply.items() if isinstance(reply, dict) else zip(reply[::2], reply[1::2])
    marked = {"type": type(reply)}
    for name, part in items:
        if name.startswith(b"radix-tree-"):
            part = opaque(part, command)
        elif name in CLOCK_FIELDS and part >= 0:
            part = Clock(part)
        elif name == b"pending" and type(part) is list:
            part = [[*entry[:-2], Clock(entry[-2]), entry[-1]] for entry in part]
        elif name in (b"groups", b"consumers") and type(part) is list:
            part = information(part, command)
        marked[name] = part
    return marked


def trim_roughly(pair: Pair, command: Arguments) -> None:
    """With `~` a server may keep more than asked, never less. An exact trim then evens them."""
    place = command.index(b"~")
    if not both_succeed(pair, command, *(replies := pair.call(*command))):
        return
    if command[0] == b"XADD":
        pair.check(command, *replies)
    rule = [word for word in command[-1:] if word in (b"DELREF", b"ACKED")]
    pair.call("XTRIM", command[1], command[place - 1], command[place + 1], *rule)
    pair.take_events()
    actual, expected = pair.call("XLEN", command[1])
    pair.check(command, actual, expected, "the length after an exact trim")


ROUGH_TRIM = "(MAXLEN ~ length|MINID ~ old_id) [LIMIT count]"
READ_OPTIONS = "[COUNT count] [BLOCK block_ms]"

FAMILY = Family("streams", "stream", fill=fill, rows=[
    Row(f"XADD key next_id {ENTRY}", 8),
    Row(f"XADD key {{[NOMKSTREAM] [{TRIM}] {REFERENCES}}} (next_id|next_id|id) {ENTRY}", 3),
    Row(f"XADD key next_id {ENTRY}; XADD same_key * {ENTRY}", intact=True),
    Row(f"XADD key {ROUGH_TRIM} next_id {ENTRY}", 0.5, procedure=trim_roughly, intact=True),
    Row(f"XTRIM key {ROUGH_TRIM}", 0.5, procedure=trim_roughly, intact=True),
    Row(f"XTRIM key {TRIM} [LIMIT count|{TRIM}]"),
    Row(f"XTRIM key {{{TRIM} (KEEPREF|DELREF|ACKED)}}"),
    Row(f"XTRIM key {ROUGH_TRIM} (DELREF|ACKED)", 0.5, procedure=trim_roughly, intact=True),
    Row(f"XADD key next_id {ENTRY}; XADD same_key {{{PRODUCER} [{TRIM}]}} * "
        "('field' 1|'a' 2|'ab' '')...", 4, intact=True),
    Row(f"XADD key ({PRODUCER}|KEEPREF|ACKED)... next_id {ENTRY}", 0.5, intact=True),
    Row("XIDMPRECORD key producer idempotent_id id"),
    Row("XCFGSET key (IDMP-DURATION duration|IDMP-MAXSIZE records)...", 0.7),
    Row("XDEL key id...", 2),
    Row(f"XDELEX key {{{REFERENCES} (IDS #id...)}}", 1.5),
    Row(f"XACKDEL key group {{{REFERENCES} (IDS #id...)}}", 1.5),
    Row("XNACK key group (SILENT|FAIL|FATAL) {(IDS #id...) [RETRYCOUNT retries] [FORCE]}", 4),
    # Redis forgets CLAIM for all streams once one of them is asked for its history.
    Row("XREADGROUP GROUP group consumer {(CLAIM min_idle) [COUNT count] [NOACK]} "
        "STREAMS (key... >...=|key (>|>|0))", 3, claimed),
    Row("XLEN key"),
    Row("XRANGE key start end [COUNT count]", 2),
    Row("XREVRANGE key end start [COUNT count]", 2),
    Row(f"XREAD {{{READ_OPTIONS}}} STREAMS key... (id|id|0|$|+)...=", 3),
    Row("XSETID key (id|next_id) {[ENTRIESADDED length] [MAXDELETEDID old_id]}"),
    Row("XGROUP CREATE key group (id|0|$) {[MKSTREAM] [ENTRIESREAD entries_read]}", 3),
    Row("XGROUP SETID key group (id|0|$) [ENTRIESREAD entries_read]"),
    Row("XGROUP DESTROY key group", 0.3),
    Row("XGROUP (CREATECONSUMER|CREATECONSUMER|DELCONSUMER) key group consumer"),
    Row(f"XREADGROUP GROUP group consumer {{{READ_OPTIONS} [NOACK]}} "
        "STREAMS key... (>|>|>|0|id)...=", 3),
    Row("XREADGROUP GROUP group consumer COUNT count STREAMS key (>|>|0)", 3),
    Row("XACK key group id...", 2),
    Row("XPENDING key group"),
    Row("XPENDING key group [IDLE min_idle] start end count [consumer]", 2, pending),
    Row("XCLAIM key group consumer min_idle id... {[IDLE idle|TIME delivered] [RETRYCOUNT retries] "
        "[FORCE] [JUSTID] [LASTID id]}", 4),
    Row("XAUTOCLAIM key group consumer min_idle start {[COUNT count] [JUSTID]}", 2),
    Row("XINFO STREAM key [FULL [COUNT count]]", 2, information),
    Row("XINFO GROUPS key", 2, information),
    Row("XINFO CONSUMERS key group", 1, information),
    Row("DEL key", 0.1),
], words={
    "id": entry_id,
    "next_id": next_id,
    "old_id": lambda draw: FIRST_MS + draw.between(0, draw.stream_ms // 3),
    "start": lambda draw: bound(draw, "-"),
    "end": lambda draw: bound(draw, "+"),
    "length": lambda draw: number_between(draw, draw.size // 3, draw.size * 2, 0, -1, 2**40),
    "entries_read": lambda draw: number_between(draw, -1, 4, -2),
    "retries": lambda draw: number_between(draw, 0, 9, -1),
    "group": one_of("g0", "g0", "g0", "g0", "g1"),
    "producer": one_of("p0", "p0", "p0", "p0", "p1", "p1", ""),
    "idempotent_id": one_of("a", "a", "b", "c", 7, "i" * 80, ""),
    "duration": one_of(1000, 1000, 2000, 86400, 86401, 0, "x"),
    "records": one_of(1, 2, 3, 3, 10000, 10001, 0),
    "consumer": one_of("c0", "c0", "c1", "c2", ""),
    "block_ms": one_of(*[1] * 12, -1, "x", "0.5"),
    "min_idle": one_of(0, 0, 0, 0, 10**8, 10**8, -1, "x"),
    "idle": one_of(0, 10**9, 10**9, -1, "x"),
    "delivered": one_of(1000, 10**12, FIRST_MS, -1, "x"),
})
