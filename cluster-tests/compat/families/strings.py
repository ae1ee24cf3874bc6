from typing import Iterator

from support.resp import Command

from ..generator.family import Family, Row
from ..generator.grammar import Draw
from ..generator.shapes import deadlines
from ..generator.words import INT64_MAX, number_between, one_of

EXPIRY = "EX seconds|PX milliseconds|EXAT unix_seconds|PXAT unix_milliseconds"
COMPARISON = "(IFEQ|IFNE) known|(IFDEQ|IFDNE) digest"
COUNTING = f"[SATURATE] [{EXPIRY}|PERSIST] [ENX]"


def fill(draw: Draw, key: bytes) -> Iterator[Command]:
    yield "SET", key, draw.random.randbytes(draw.size * 4) if draw.chance(0.7) else draw.size


FAMILY = Family("strings", "string", fill=fill, rows=[
    Row("SET key value", 3),
    Row(f"SET key value {{[NX|XX] [GET] [{EXPIRY}|KEEPTTL]}}", 6),
    Row(f"SET key value (NX|XX|GET|KEEPTTL|PERSIST|{EXPIRY})..."),
    Row(f"SET key value {{({COMPARISON}) [GET] [{EXPIRY}|KEEPTTL]}}", 3),
    Row(f"SET own_key known; SET same_key value ({COMPARISON}|NX|XX)... [GET]", 2),
    Row(f"SET own_key known; DELEX same_key [{COMPARISON}]", 2),
    Row(f"DELEX key [{COMPARISON}|(IFDEQ|IFDNE|IF) value]"),
    Row("DIGEST key"),
    Row(f"MSETEX #(key value)... {{[NX|XX] [{EXPIRY}|KEEPTTL]}}", 2),
    Row(f"MSETEX #(key value)... (NX|XX|GET|KEEPTTL|{EXPIRY})...", 0.5),
    Row(f"INCREX key {{[BYINT increment] [LBOUND increment] [UBOUND increment] {COUNTING}}}", 2),
    Row("SET own_key increment KEEPTTL; INCREX same_key "
        f"{{[BYINT increment] [LBOUND increment] [UBOUND increment] {COUNTING}}}", 3),
    Row("SET own_key decimal KEEPTTL; INCREX same_key "
        f"{{(BYFLOAT decimal) [LBOUND decimal] [UBOUND decimal] {COUNTING}}}", 3),
    Row(f"INCREX key (BYINT 1|BYFLOAT 1|UBOUND 9|SATURATE|ENX|PERSIST|{EXPIRY})..."),
    Row("SETNX key value"),
    Row("SETEX key seconds value"),
    Row("PSETEX key milliseconds value"),
    Row("MSET (key value)..."),
    Row("MSETNX (key value)..."),
    Row("GET key", 3),
    Row("MGET key..."),
    Row("GETSET key value"),
    Row("GETDEL key", 2),
    Row(f"GETEX key [{EXPIRY}|PERSIST]", 3),
    Row(f"GETEX key ({EXPIRY}|PERSIST|KEEPTTL|NX)..."),
    Row("APPEND key value", 2),
    Row("STRLEN key"),
    Row("(GETRANGE|SUBSTR) key index index", 3),
    Row("SETRANGE key offset value", 2),
    Row("(INCR|DECR) key", 3),
    Row("(INCRBY|DECRBY) key increment", 3),
    Row("INCRBYFLOAT key decimal", 3),
    Row("SET own_key (increment|decimal) KEEPTTL; INCRBYFLOAT same_key decimal"),
    Row("SET own_key increment KEEPTTL; (INCRBY|DECRBY) same_key increment"),
    Row("MSET lcs:0 letters lcs:1 letters; LCS lcs:0 (lcs:1|lcs:1|missing|list:0) "
        "{[LEN] [IDX] [MINMATCHLEN count] [WITHMATCHLEN]}", 2),
    Row("LCS key lcs:1 [LEN|IDX]", 0.5),
    Row("PEXPIRETIME key", 3, deadlines(1)),
    Row("DEL key"),
], words={
    "known": one_of("3", "3", "", "other"),
    # Redis answers twice to a SET with GET whose digest has another length.
    "digest": one_of("7324dc1e7e9474f0", "7324DC1E7E9474F0", "0" * 16, "z" * 16),
    "offset": lambda draw: number_between(draw, 0, draw.size * 5, -1, 2**29, 2**32, INT64_MAX),
    "letters": lambda draw: "".join(draw.random.choices("abc", k=draw.between(0, 30))),
})
