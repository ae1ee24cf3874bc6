"""Sends the same random commands to lapse and to Redis, and compares replies, events and data.

-k NAME           one family of commands, such as hashes
TEST_SEEDS=1-50   more seeds
"""

import random

import pytest

from .families import FAMILIES
from .families.keys import TYPE_FAMILIES
from .generator.grammar import Draw
from .generator.pair import Mismatch, Pair
from .generator.report import command_line, history_report
from .generator.versions import is_comparable

# The size of the collections and the number of commands, for each round of a seed. The middle
# sizes lie about where compact encodings give way.
ROUNDS = {"small": [(8, 250)] * 8, "large": [(120, 200), (500, 120), (3000, 80)]}
REPORTED_MISMATCHES = 6


def play_round(pair, family, draw, length):
    pair.reset()
    opening = family.opening(draw, 2)
    # One small key of each type, for commands to meet the wrong type.
    for other in TYPE_FAMILIES:
        if not any(other.key_type.encode() + b":0" in step.command for step in opening):
            opening += other.opening(Draw(draw.random), 1)
    pair.run([step for step in opening if draw.allows(step.command)], 500)
    # The moment of an `expired` event is meant to differ, so there no key is left to fall due.
    steps = [step for step in family.steps(draw, length)
             if not (step.pause_after_s and pair.with_events)]
    pair.run(steps, draw.pick(1, 8, 32))
    pair.check_data()


def meets_what_only_a_primary_keeps(command):
    """The count that PFCOUNT caches in a value, and when an idle consumer was last seen."""
    words = [word.upper() for word in command]
    return (words[0] == b"PFCOUNT" and len(words) == 2 or
            words[0] == b"XINFO" and (b"FULL" in words or b"CONSUMERS" in words))


def compare(cluster, redis, family, seeds, rounds, protocol=2, forwarded=False, **directives):
    # A trim with ACKED may stop early at the end of one of Redis's nodes, so there is only one.
    layout = {} if family.name == "dump" else {"stream_node_max_bytes": 0,
                                               "stream_node_max_entries": 0}
    # A high hz lets Redis end a blocked command's timeout soon.
    reference = cluster.node(redis, environment={"LC_ALL": "C"}, hz=500, **layout, **directives)
    primary = subject = cluster.node(**directives)
    if forwarded:
        subject = cluster.replica(primary, replica_writes="forward", replica_reads="fresh")
    pair = Pair(subject, reference, protocol, with_events=bool(directives))
    pair.dumped = primary, reference

    def allows(command):
        return (is_comparable(pair.versions, command, with_events=bool(directives)) and
                not (forwarded and meets_what_only_a_primary_keeps(command)))

    reports = {}
    for seed, (number, (size, length)) in ((s, r) for s in seeds for r in enumerate(rounds)):
        draw = Draw(random.Random(f"{seed} {number} {size} {protocol} {length}"), size)
        draw.allows = allows
        script = cluster.directory / f"seed{seed}-round{number}.txt"
        try:
            play_round(pair, family, draw, length)
        except Mismatch as mismatch:
            reports.setdefault((mismatch.command[0].upper(), str(mismatch)[:45]), (
                f"TEST_SEEDS={seed}: {command_line(mismatch.command):.400}\n  {mismatch}\n"
                + history_report(pair.history, mismatch.command, script)))
        except Exception as error:
            error.add_note(f"TEST_SEEDS={seed}\n" + history_report(pair.history, [], script))
            raise
        if len(reports) == REPORTED_MISMATCHES:
            break
    if reports:
        pytest.fail("\n\n".join(reports.values()), pytrace=False)


@pytest.fixture
def reference(request, family):
    return request.getfixturevalue("valkey" if family == "valkey" else "redis")


@pytest.mark.parametrize("size", ROUNDS)
@pytest.mark.parametrize("family", FAMILIES)
def test_replies(cluster, reference, seeds, family, size, protocol):
    compare(cluster, reference, FAMILIES[family], seeds, ROUNDS[size], protocol)


@pytest.mark.parametrize("family", FAMILIES)
def test_through_a_forwarding_replica(cluster, reference, seeds, family, protocol):
    compare(cluster, reference, FAMILIES[family], seeds, [(8, 250)] * 2, protocol, forwarded=True)


@pytest.mark.parametrize("family", FAMILIES)
def test_events(cluster, reference, seeds, family):
    compare(cluster, reference, FAMILIES[family], seeds, [(8, 200)] * 4,
            notify_keyspace_events="KEAn")
