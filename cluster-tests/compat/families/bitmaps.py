from support.resp import Argument

from ..generator.family import Family, Row
from ..generator.grammar import Draw
from ..generator.words import LARGE_INTEGERS, number_between
from . import strings

GET = "GET field_type field_offset"


def bit_offset(draw: Draw) -> Argument:
    return number_between(draw, 0, draw.pick(70, draw.size * 40), -1, 2**32, 2**63 - 1)


def field_type(draw: Draw) -> Argument:
    if draw.chance(0.04):
        return draw.pick("u64", "i65", "i0", "u0", "8", "x8", "", "I8", "u-1", "u08")
    width = draw.pick(1, 8, 16, 63, draw.between(1, 63))
    return draw.pick(f"u{width}", f"i{width}", f"i{width + 1}")


def field_offset(draw: Draw) -> Argument:
    if draw.chance(0.3):
        return f"#{draw.between(0, draw.size) if draw.chance(0.95) else draw.pick(-1, 'x', 2**40)}"
    return bit_offset(draw)


def field_value(draw: Draw) -> Argument:
    reach = 2**draw.pick(2, 8, 16, 40)
    return number_between(draw, -reach, reach, *LARGE_INTEGERS)


FAMILY = Family("bitmaps", "string", fill=strings.fill, rows=[
    Row("SETBIT key bit_offset bit", 5),
    Row("GETBIT key bit_offset", 2),
    Row("BITCOUNT key [place place|place place (BYTE|BIT)]", 4),
    Row("BITPOS key bit [place|place place|place place (BYTE|BIT)]", 5),
    Row("BITOP (AND|OR|XOR|NOT|NAND) key key...", 3),
    Row("BITOP (DIFF|DIFF1|ANDOR|ONE) key key...", 4),
    Row("BITOP NOT key key"),
    Row(f"BITFIELD key ({GET}|(SET|INCRBY) field_type field_offset field_value"
        "|OVERFLOW (WRAP|SAT|FAIL) (SET|INCRBY) field_type field_offset field_value)...", 8),
    Row(f"BITFIELD_RO key ({GET})... [OVERFLOW SAT|SET u8 0 1]", 2),
    Row("SET key (value|uniform) [EX seconds]", 2),
    Row("GET key", 2),
    Row("DEL key", 0.5),
], words={
    "bit": lambda draw: number_between(draw, 0, 1, 2, -1),
    "bit_offset": bit_offset,
    "place": lambda draw: number_between(draw, *draw.pick((-4, 4), (-draw.size * 5, draw.size * 5)),
                                         *LARGE_INTEGERS),
    "field_type": field_type,
    "field_offset": field_offset,
    "field_value": field_value,
    "uniform": lambda draw: draw.pick(b"\0", b"\xff") * draw.between(0, draw.size * 4),
})
