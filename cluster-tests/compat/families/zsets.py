"""Sorted sets."""

from typing import Iterator

from support.resp import Argument, Command, to_bytes

from ..generator.family import Family, Row
from ..generator.grammar import Draw
from ..generator.procedures import random_members, whole_scan
from ..generator.words import ODD_FLOATS, decimal, key, member, nth_member

LIMIT = "[LIMIT index index]"
COMBINING = "[WEIGHTS weight...=] [AGGREGATE (SUM|MIN|MAX|COUNT)]"
DESTINATION = "(key|zset:result|zset:result)"
# Ranges by name are defined only where all scores are equal.
LEXICAL = "(zset:lexical|zset:lexical|zset:lexical|zset:lexical|missing|zset:string)"


def fill(draw: Draw, name: bytes) -> Iterator[Command]:
    numbers = [n for n in range(draw.size * 5 // 4) if n == 0 or draw.chance(0.8)]
    yield "ZADD", name, *(part for n in numbers
                          for part in (draw.between(-draw.size, draw.size) / 2, nth_member(n)))
    if name.endswith(b":0"):
        yield "SET", "zset:string", "of the wrong type"
        yield "ZADD", "zset:lexical", *(part for n in numbers for part in (0, nth_member(n)))


def score(draw: Draw) -> Argument:
    if draw.chance(0.05):
        return draw.pick(1e-7, 1e15, 1e21, 2**53, 2**63, 5e-324, 1 / 3, 123456789.125, -1e100)
    return decimal(draw) if draw.chance(0.4) else draw.between(-draw.size, draw.size) / 2


def score_bound(draw: Draw) -> Argument:
    if draw.chance(0.25):
        return draw.pick("-inf", "+inf", draw.pick("(", "((1", "[1", "(inf", *ODD_FLOATS))
    return draw.pick("", "(") + str(draw.between(-draw.size, draw.size) / 2)


def name_bound(draw: Draw) -> Argument:
    if draw.chance(0.3):
        return draw.pick("-", "+", "-", "+", draw.pick("", "m1", "-x", "+x", "(", "["))
    return draw.pick(b"[", b"(") + to_bytes(member(draw))


FAMILY = Family("zsets", "zset", fill=fill, rows=[
    Row("ZADD key (score member)...", 8),
    Row("ZADD key {[NX|XX] [GT|LT] [CH]} (score member)...", 4),
    Row("ZADD key {[NX|XX] [GT|LT] [CH] INCR} score member", 2),
    Row("ZADD key (NX|XX|GT|LT|CH|INCR)... (score member)..."),
    Row("ZADD zset:lexical (0 member)..."),
    Row("ZINCRBY key score member", 2),
    Row("ZREM key member...", 2),
    Row("ZCARD key"),
    Row("ZSCORE key member"),
    Row("ZMSCORE key member..."),
    Row("(ZRANK|ZREVRANK) key member [WITHSCORE]", 3),
    Row("ZCOUNT key score_bound score_bound", 2),
    Row(f"ZLEXCOUNT {LEXICAL} name_bound name_bound"),
    Row("ZRANGE key (index index|0 -1) {[REV] [WITHSCORES]}", 3),
    Row(f"ZRANGE key score_bound score_bound {{BYSCORE [REV] {LIMIT} [WITHSCORES]}}", 3),
    Row(f"ZRANGE {LEXICAL} name_bound name_bound {{BYLEX [REV] {LIMIT}}}", 2),
    Row("ZRANGE zset:lexical (0 -1|- +) (BYSCORE|BYLEX|REV|WITHSCORES|LIMIT index index)..."),
    Row("ZREVRANGE key index index [WITHSCORES]"),
    Row("(ZRANGEBYSCORE|ZREVRANGEBYSCORE) key score_bound score_bound "
        f"{{[WITHSCORES] {LIMIT}}}", 3),
    Row(f"(ZRANGEBYLEX|ZREVRANGEBYLEX) {LEXICAL} name_bound name_bound {LIMIT}", 2),
    Row(f"ZRANGESTORE {DESTINATION} key index index [REV|REV|WITHSCORES]"),
    Row(f"ZRANGESTORE {DESTINATION} key score_bound score_bound {{BYSCORE [REV] {LIMIT}}}"),
    Row(f"ZRANGESTORE {DESTINATION} {LEXICAL} name_bound name_bound {{BYLEX [REV] {LIMIT}}}"),
    Row("ZREMRANGEBYRANK key index index", 0.5),
    Row("ZREMRANGEBYSCORE key score_bound score_bound", 0.5),
    Row(f"ZREMRANGEBYLEX {LEXICAL} name_bound name_bound", 0.4),
    Row("(ZPOPMIN|ZPOPMAX) key [count]", 2),
    Row("ZMPOP #key... (MIN|MAX) [COUNT count]"),
    Row("(BZPOPMIN|BZPOPMAX) key... timeout"),
    Row("BZMPOP timeout #key... (MIN|MAX) [COUNT count]", 0.5),
    Row(f"(ZUNION|ZINTER) #source... {{{COMBINING} [WITHSCORES]}}", 2),
    Row(f"(ZUNIONSTORE|ZINTERSTORE) {DESTINATION} #source... {{{COMBINING}}}", 2),
    Row("ZDIFF #source... [WITHSCORES|WITHSCORES|AGGREGATE MIN]"),
    Row(f"ZDIFFSTORE {DESTINATION} #source..."),
    Row("ZINTERCARD #source... [LIMIT count]"),
    Row("ZRANDMEMBER key [signed_count [WITHSCORES]]", 2, procedure=random_members),
    Row("ZSCAN key cursor {[MATCH glob] [COUNT scan_count]}", procedure=whole_scan),
    Row("DEL key", 0.2),
], words={
    "score": score,
    "score_bound": score_bound,
    "name_bound": name_bound,
    "source": lambda draw: key(draw) if draw.chance(0.85) else "set:0",
    "weight": lambda draw: draw.pick(1, 2, -1, 0, 0.5, decimal(draw)),
})
