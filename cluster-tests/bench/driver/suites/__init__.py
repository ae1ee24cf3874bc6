"""Every row, by suite."""

from . import (access, coordinated, events, eviction, expiry, extras, failover, forwarding, fresh,
               growth, lab, members, memory, migration, newer, outages, persistence, scale,
               scaling, scripts, sequences, shards, strings, sync, types, wide)

SUITES = {module.__name__.rpartition(".")[2]: module.EXPERIMENTS for module in (
    strings, expiry, memory, sync, types, events, failover, outages, coordinated, shards, scale,
    fresh, forwarding, eviction, extras, persistence, access, growth, scaling, lab, members,
    sequences, newer, migration, scripts, wide)}
# These run only when asked for, and have a page of their own.
SURVEYS = "members", "sequences", "newer", "migration", "scripts", "wide"
