"""What Valkey has and Redis lacks, and so is compared with Valkey."""

from typing import Iterator

from support.resp import Command

from ..generator.family import Family, Row
from ..generator.grammar import Draw
from ..generator.procedures import whole_scan
from ..generator.shapes import deadlines, unordered_pairs
from ..generator.words import YEAR_2200_S, one_of
from . import geo, hashes, strings

# Valkey differs from Redis over deadlines that have passed, and over what is too far ahead.
EXPIRY = "EX 100000|PXAT date"
VERTEX = "east north "
POLYGON = f"(BYPOLYGON 3 {VERTEX * 3}|BYPOLYGON 7 {VERTEX * 7})"


def fill(draw: Draw, key: bytes) -> Iterator[Command]:
    yield from strings.fill(draw, key)
    yield from hashes.fill(draw, b"hash:0")
    yield from geo.fill(draw, b"places:0")


FAMILY = Family("valkey", "string", fill=fill, rows=[
    Row("SET own_key known; DELIFEQ same_key known", 2),
    Row("DELIFEQ key value"),
    Row(f"SET own_key known; SET same_key value {{(IFEQ known) [GET] [{EXPIRY}|KEEPTTL]}}"),
    Row(f"MSETEX 2 key value key value {{[NX|XX] [{EXPIRY}|KEEPTTL]}}", intact=True),
    Row(f"HSETEX hash {{[NX|XX|NX XX] [FNX|FXX] [{EXPIRY}|KEEPTTL]}} FIELDS 1 member value", 4,
        intact=True),
    Row("HPEXPIREAT hash date [XX] [GT|LT] FIELDS 2 member member", 3, intact=True),
    Row("HPEXPIRETIME hash FIELDS 2 member member", 1, deadlines(1), intact=True),
    Row("HGETALL hash", 1, unordered_pairs),
    Row("DEL hash", 0.5),
    Row("ZSCAN places:0 0 {[MATCH glob] [COUNT scan_count] NOSCORES}", procedure=whole_scan),
    Row("(SCAN|HSCAN hash:0) 0 NOSCORES", 0.2, intact=True),
    Row(f"GEOSEARCH places:0 {{{POLYGON} {geo.ORDER} {geo.WITH}}}", 6, geo.matches),
    Row(f"GEOSEARCH places:0 {{(BYPOLYGON #({VERTEX})...) "
        "[FROMMEMBER m1|FROMLONLAT 1 2|BYRADIUS 1 M]}", 1, geo.matches, intact=True),
    Row(f"GEOSEARCHSTORE places:result places:0 {{{POLYGON} {geo.ORDER}}}", 2),
], words={
    # Valkey misses members of a polygon that spans continents.
    "east": lambda draw: f"{draw.random.uniform(9, 17):.5f}" if draw.chance(0.99) else 181,
    "north": lambda draw: f"{draw.random.uniform(34, 42):.5f}" if draw.chance(0.99) else "x",
    "known": one_of("3", "3", "", "other"),
    "hash": one_of("hash:0", "hash:0", "hash:1", "list:0"),
    "date": lambda draw: (YEAR_2200_S + draw.between(0, 3)) * 1000,
})
