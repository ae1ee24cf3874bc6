"""The tables of commands, one module a family."""

from . import (bitmaps, geo, hashes, hyperloglog, keys, lists, payloads, scripts, sets, sort,
               streams, strings, transactions, valkey, zsets)

FAMILIES = {module.FAMILY.name: module.FAMILY for module in (
    strings, keys, hashes, lists, sets, zsets, bitmaps, sort, streams, hyperloglog, geo, payloads,
    transactions, scripts, valkey)}
