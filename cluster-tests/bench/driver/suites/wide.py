"""Every family through each way of calling it, and over the range of sizes."""

from dataclasses import replace
from typing import Iterator

from ..cluster import Stage
from ..load import Work
from ..measures import speed
from ..rows import Experiment
from . import extras, strings, types
from .strings import GET, MIXED, SET
from .types import commands_of

KEYS = 100_000


def _as_script(work: Work) -> Work:
    """Each command through the same one-line script."""
    templates = "; ".join(f"EVALSHA SHA 1 {key} {command} {' '.join(rest)}".strip()
                          for command, key, *rest in map(str.split, work.templates.split("; ")))
    return work.doing(templates, script="return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))")


def _ways(name: str, data: Work, work: Work, writes: bool,
          ratio: float = 2) -> Iterator[Experiment]:
    stage, title = Stage((data,)), commands_of(work.templates)
    name = f"wide/{name}"
    yield speed(f"{name}-pipelined", title, stage, work, ratio)
    yield speed(f"{name}-unpipelined", f"{title}, unpipelined", stage, work.but(pipeline=1),
                min(ratio, 1.15))
    yield speed(f"{name}-multi", f"{title} in MULTI", stage, work.but(flags=("--multi",)), ratio)
    yield speed(f"{name}-resp3", f"{title} in RESP3", stage, work.but(flags=("--setup", "HELLO 3")),
                ratio)
    if work.script is None:
        yield speed(f"{name}-lua", f"{title} from Lua", stage, _as_script(work), ratio)
    yield speed(f"{name}-replica", f"{title} {'with a replica' if writes else 'on a replica'}",
                replace(stage, replicas=1), work, ratio, on_replica=not writes)


def _families() -> Iterator[Experiment]:
    texts = SET.but(keys=KEYS)
    yield from _ways("get", texts, GET.but(keys=KEYS), False)
    yield from _ways("set", texts, texts, True)
    yield from _ways("mget", texts, strings.MGET.but(keys=KEYS), False)
    yield from _ways("ttl", texts, texts.doing("TTL key:{key}; EXISTS key:{key}"), False, 1)
    counters = strings.COUNTERS.data[0].but(keys=KEYS)
    yield from _ways("counter", counters, strings.COUNTER.but(keys=KEYS), True)
    for family in types.FAMILIES:
        data = family.data(*types.SHAPES["small"])
        yield from _ways(f"{family.name}-read", data, family.reads(data), False)
        yield from _ways(f"{family.name}-write", data, data.doing(family.write), True)
    bits = Work("SETBIT bit:{key} {1000-9999} 1", keys=KEYS)
    yield from _ways("bitmap", bits, bits.doing(f"{bits.templates}; BITCOUNT bit:{{key}}"), True, 1)
    yield from _ways("script", types.LIMITER, types.LIMITER, True)
    yield from _ways("stream", extras.XADD, extras.CAPPED_XADD, True)
    yield from _ways("hll", extras.PFADD, extras.PFADD, True)
    yield from _ways("geo", extras.GEOADD, extras.GEOSEARCH, False, 1)


def _sizes() -> Iterator[Experiment]:
    for size, keys, pipeline, ratio in ((10, 10**6, 32, 2), (512, 200_000, 32, 1.25),
                                        (65_536, 4000, 2, 1), (2**20, 200, 1, 1)):
        data = SET.but(keys=keys, value_size=str(size), pipeline=pipeline)
        for command, work in ("GET", data.doing(GET.templates)), ("SET", data):
            yield speed(f"wide/{command.lower()}-{size}-bytes",
                        f"{command} of {size:,} bytes, {keys:,} keys, pipeline {pipeline}",
                        Stage((data,)), work, ratio)
    for keys in 10_000, 10**6, 20 * 10**6:
        for law, flags in ("uniform", ()), ("Zipf", ("--zipf", "0.99")):
            yield speed(f"wide/{keys}-keys-{law.lower()}", f"9 GET to 1 SET, {keys:,} keys, {law}",
                        Stage((SET.but(keys=keys),)), MIXED.but(keys=keys, flags=flags),
                        2.5 if keys <= 10**6 else 2.2)
    for family in types.FAMILIES:
        for keys, members in (300_000, 3), (5000, 100), (500, 1000), (1, 10**6):
            data = family.data(keys, members)
            for action, work in ("read", family.reads(data)), ("write", data.doing(family.write)):
                yield speed(f"wide/{family.name}-{action}-{members}-members",
                            f"{commands_of(work.templates)}, {keys:,} keys of {members:,} members",
                            Stage((data,)), work, 2)


EXPERIMENTS = [*_families(), *_sizes()]
