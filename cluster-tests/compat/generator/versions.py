"""Where a given Redis cannot serve as the reference for lapse.

A pattern matches the start of a command in upper case, with one space between its arguments.
"""

import functools
import re
from dataclasses import dataclass
from typing import Any, Callable, Optional

from support import Double, Error

from .grammar import Command

Version = tuple[int, int]
Versions = frozenset[Version]

INTEGER = r"(0|-?[1-9]\d{0,17})"
NEW_STREAM_FIELDS = b"idmp-", b"pids-", b"iids-", b"nacked-"
OLDEST, VALKEY, NEWEST = (0, 0), (9, 0), (999, 0)

# From which version, before which version, and the commands that those versions lack or answer
# in another way.
REPLIES_DIFFER: list[tuple[Version, Version, list[str]]] = [
    # Overflows in Redis, which lapse does not copy.
    (OLDEST, NEWEST, [r"RESTORE\S* \S+ 92233\d{14} (?!.*ABSTTL)"]),
    (OLDEST, NEWEST, [r"BITFIELD .*OVERFLOW SAT .*SET I\d+ \S+ -92233\d{14}"]),
    # A map that passes through a Lua table comes out in any order.
    (OLDEST, NEWEST, [r"EVAL\S* \S*SETRESP.* LCS .*IDX"]),
    # Redis allocates by the count.
    (OLDEST, NEWEST, [r"XAUTOCLAIM .* COUNT \d{10,17}( |$)"]),
    ((7, 2), NEWEST, [r"LSET \S+ -?\d{10}"]),
    (OLDEST, (8, 8), [
        r"(.* )?(H(GETEX|SETEX|GETDEL)|MSETEX|DELEX|DIGEST|INCREX)\b",
        r"(.* )?X(DELEX|ACKDEL|NACK|CFGSET|IDMPRECORD)\b",
        r".* (IFD?(EQ|NE)|DIFF1?|ANDOR|ONE|AGGREGATE COUNT|KEEPREF|DELREF|ACKED|IDMP\S*|CLAIM)\b",
        r"H\S+ .* FIELDS .* (NX|XX|GT|LT|FIELDS)\b",
        # The number is not capped at that of the entries added.
        r"(.* )?XGROUP .* ENTRIESREAD [1-9]",
    ]),
    # Redis takes one condition only.
    (OLDEST, VALKEY, [r"(.* )?HP?EXPIRE\S* .*(XX .*[GL]T|[GL]T .*XX)"]),
    (OLDEST, (7, 4), [
        r"H(P?EXPIRE(AT|TIME)?|P?TTL|PERSIST)\b",
        r"HSCAN .*NOVALUES",
        r"Z(REV)?RANK \S+ \S+ ",
        r"XREAD(GROUP)? .*STREAMS .* \+( |$)",
        r"(LREM \S+|LPOS .* RANK) -9223372036854775808",
        r"B[LRZ].* 1E30",
        r"EVAL.*\b(B[LR]POP|BRPOPLPUSH|BLMOVE|B[LZ]MPOP|BZPOPM..|BLOCK)\b",
        r"(EVAL|SCRIPT).*'NUMBER',_0\.1",
        # These look at the key before their arguments.
        rf"BITCOUNT \S+ (?!{INTEGER} {INTEGER}( BIT| BYTE)?$)",
        rf"BITPOS \S+ [01] (?!{INTEGER}( {INTEGER}( BIT| BYTE)?)?$)",
        # A consumer that has been given nothing does not exist yet.
        r"XGROUP CREATECONSUMER",
    ]),
    ((8, 0), (8, 1), [
        # A negative offset may give members.
        r".*\bZ(REV)?RANGE\S* .*LIMIT -",
        # The bounds of a range of scores are read by another parser than scores are.
        r".*\bZ(COUNT|\S*RANGE\S*) .*(0X|[ (]_\d)",
    ]),
]

# The same, for the keyspace events of commands whose replies agree.
EVENTS_DIFFER: list[tuple[Version, Version, list[str]]] = [
    # These set a key whose deadline has passed, and let it expire.
    (OLDEST, (8, 0), [r"(EVAL.* )?SET .* [EP]XAT \d{1,9}( |$)"]),
    # Redis announces each deadline before its value. Valkey, like SET, does so after it.
    (OLDEST, VALKEY, [r"(EVAL.* )?MSETEX .* [EP]X"]),
]


@dataclass
class Spelling:
    # Those whose doubles have the same values in other digits.
    commands_with_doubles: str
    # Errors that match one pattern count as the same.
    errors: list[str]
    lacks_field: Callable[[Any, Any], bool]
    lacks_element: Callable[[Any], bool] = lambda _: False
    # To how many places after the point the doubles agree, if not in all.
    decimals: Optional[int] = None


def _is_new_stream_field(name: Any, _: Any) -> bool:
    return type(name) is bytes and name.startswith(NEW_STREAM_FIELDS)


def _is_about_idle_consumer(part: Any) -> bool:
    if isinstance(part, dict):
        return b"name" in part and b"lag" not in part and part.get(b"pending") in (0, [])
    return type(part) is list and any(
        type(text) is bytes and re.search(b"xgroup-(create|del)consumer$", text) for text in part)


SPELLINGS = [
    # Redis scans a large sorted set with 17 digits, and a small one with the fewest that do.
    # lapse adds what is wrong with a payload.
    (OLDEST, NEWEST, Spelling("ZSCAN", ["^ERR Bad data format"], lambda name, part: False)),
    # Later versions create a consumer before it is given anything, and mend a group's lag.
    (OLDEST, (7, 2), Spelling(
        "B?Z|GEO|EXEC|EVAL", ["Unbalanced", "specified in XSETID is smaller"],
        lambda name, part: name in (b"idle", b"inactive", b"seen-time", b"active-time", b"lag",
                                    b"entries-read")
        or name == b"consumers" and type(part) is int,
        _is_about_idle_consumer)),
    (OLDEST, (8, 8), Spelling(
        "$", ["Unbalanced", "FIELDS|`num[fF]ields`|umber of fields|unknown argument|"
              "wrong number of arguments(?! for)"], _is_new_stream_field)),
    (VALKEY, NEWEST, Spelling("$", [], _is_new_stream_field)),
    ((8, 0), NEWEST, Spelling("GEO", [], lambda name, part: False, decimals=17)),
]


@functools.cache
def _pattern(versions: Versions, with_events: bool) -> re.Pattern[str]:
    table = REPLIES_DIFFER + (EVENTS_DIFFER if with_events else [])
    entries = [entry for first, end, patterns in table
               if any(first <= version < end for version in versions) for entry in patterns]
    return re.compile("|".join(entries) or "(?!)", re.DOTALL)


def text_of(command: Command) -> str:
    return b" ".join(re.sub(rb"\s", b"_", argument[:80]) or b"''"
                     for argument in command[:40]).upper().decode("latin-1")


def is_comparable(versions: Versions, command: Command, with_events: bool = False) -> bool:
    return not _pattern(versions, with_events).match(text_of(command))


def common_part(versions: Versions, command: Command, reply: Any) -> Any:
    """The reply without what these versions spell differently."""
    for first, end, spelling in SPELLINGS:
        if any(first <= version < end for version in versions):
            has_doubles = re.match(spelling.commands_with_doubles, text_of(command)) is not None
            reply = _respell(reply, spelling, has_doubles)
    has_scores = re.match(r"B?Z|EXEC|EVAL\S* \S+ 0 B?Z", text_of(command))
    return _settle_scores(reply) if has_scores else reply


def _settle_scores(reply: Any) -> Any:
    """Redis keeps -0 only in a large sorted set, and may pick either of two equal last digits."""
    if isinstance(reply, (list, tuple)):
        return type(reply)(map(_settle_scores, reply))
    if isinstance(reply, Double):
        return Double(_settle_scores(reply.text.encode()).decode())
    if type(reply) is bytes and re.fullmatch(
            rb"-0|-?(?=[\d.]{17})\d+\.\d+(e[-+]\d+)?|-?\d{16}[1-9]0{3,}", reply):
        return repr(float(reply) + 0).removesuffix(".0").encode()
    return reply


def _respell_double(value: float, spelling: Spelling) -> str:
    return f"{value:.17g}" if spelling.decimals is None else f"{value:.{spelling.decimals}f}"


def _respell(reply: Any, spelling: Spelling, has_doubles: bool) -> Any:
    if isinstance(reply, Error):
        return next((Error(text) for text in spelling.errors if re.search(text, reply.text)), reply)
    if has_doubles and isinstance(reply, Double):
        return Double(_respell_double(float(reply), spelling))
    if has_doubles and type(reply) is bytes and re.fullmatch(rb"-?\d+(\.\d+)?(e[-+]\d+)?", reply):
        return _respell_double(float(reply), spelling).encode()
    if isinstance(reply, dict):
        return {name: _respell(part, spelling, has_doubles) for name, part in reply.items()
                if not spelling.lacks_field(name, part)}
    if isinstance(reply, (list, tuple)):
        parts = [_respell(part, spelling, has_doubles) for part in reply
                 if not spelling.lacks_element(part)]
        return type(reply)(parts) if isinstance(reply, list) else tuple(parts)
    return reply
