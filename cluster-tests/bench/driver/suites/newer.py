"""The commands of Redis 8.8 and Valkey 9.1, each against the peers that have it."""

from dataclasses import replace
from typing import Optional

from ..cluster import Stage
from ..load import Work
from ..measures import speed
from ..rows import Experiment

LOCKS = Work("SET key:{key} token")
TEXTS = Stage((LOCKS,))
ENTRIES = Work("XADD str:{key} 1-* field {value}", keys=1000, members=100, value_size="16")
# Every entry is pending.
STREAMS = Stage((ENTRIES, ENTRIES.doing("XGROUP CREATE str:{key} group 0", members=1),
                 ENTRIES.doing("XREADGROUP GROUP group one STREAMS str:{key} >", members=1)))
BITMAPS = Work("SET bit:{key} {value}", 10_000, value_size="128", pipeline=8)
PLACES = Work("GEOADD geo:{key} 13.{10000-99999} 52.{10000-99999} m:{member}", 10, 20_000)


def _row(name: str, title: str, stage: Stage, work: Work, peer: Optional[str]) -> Experiment:
    return replace(speed(f"newer/{name}", title, stage, work.but(may_miss=True), 2), only_peer=peer)


EXPERIMENTS = [
    _row("set-ifeq", "SET with IFEQ and a TTL", TEXTS,
         LOCKS.doing("SET key:{key} token IFEQ token PX 3600000"), None),
    _row("msetex", "MSETEX of 4 keys", TEXTS,
         LOCKS.doing("MSETEX 4" + " key:{key} token" * 4 + " EX 3600"), None),
    _row("digest", "DIGEST", TEXTS, LOCKS.doing("DIGEST key:{key}"), "redis"),
    _row("delex", "DELEX with IFEQ, and SET with NX", TEXTS,
         LOCKS.doing("DELEX key:{key} IFEQ token; SET key:{key=} token NX"), "redis"),
    _row("delifeq", "DELIFEQ, and SET with NX", TEXTS,
         LOCKS.doing("DELIFEQ key:{key} token; SET key:{key=} token NX"), "valkey"),
    _row("increx", "INCREX as a rate limiter", Stage(),
         Work("INCREX limit:{key} UBOUND 1000000 EX 3600 ENX"), "redis"),
    _row("xadd-idmp", "XADD with IDMP and MAXLEN ~", Stage(),
         ENTRIES.doing("XADD new:{key} IDMP p{1-4} {100000-999999} MAXLEN ~ 1000 * field {value}",
                       keys=100), "redis"),
    _row("xadd-idmpauto", "XADD with IDMPAUTO and MAXLEN ~", Stage(),
         ENTRIES.doing("XADD auto:{key} IDMPAUTO p{1-4} MAXLEN ~ 1000 * field {100000-999999}",
                       keys=100), "redis"),
    _row("xnack", "XNACK, and XREADGROUP with CLAIM", STREAMS,
         ENTRIES.doing("XNACK str:{key} group FAIL IDS 1 1-{10-99}; XREADGROUP GROUP group two "
                       "COUNT 1 CLAIM 3600000 STREAMS str:{key=} >"), "redis"),
    _row("xadd-acked", "XADD with ACKED and MAXLEN, and XREADGROUP",
         Stage((ENTRIES.doing("XGROUP CREATE queue:{key} group 0 MKSTREAM", members=1),)),
         ENTRIES.doing("XADD queue:{key} ACKED MAXLEN 10 * field {value}; "
                       "XREADGROUP GROUP group one NOACK STREAMS queue:{key=} >"), "redis"),
    _row("bitop-diff", "BITOP DIFF of three strings of 128 bytes", Stage((BITMAPS,)),
         BITMAPS.doing("BITOP DIFF result bit:{key} bit:{key} bit:{key}"), "redis"),
    _row("bypolygon", "GEOSEARCH within a triangle of 2 km", Stage((PLACES,)),
         PLACES.doing("GEOSEARCH geo:{key} BYPOLYGON 3 13.50 52.50 13.53 52.50 13.51 52.52"),
         "valkey"),
]
