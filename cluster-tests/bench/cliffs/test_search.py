"""The search finds what is planted for it. lapse stands in for the peers."""

import functools
import os

import pytest

from ..driver.settings import Product
from . import commands, crowds, jobs, meter
from .meter import Finding, servers_of
from .record import record
from .shapes import Shape
from .turns import metered_server
from .workers import findings_of

pytestmark = [pytest.mark.lapse_only, pytest.mark.release_build]

CORE = max(os.sched_getaffinity(0))


@pytest.fixture
def products(lapse):
    return [Product(name, lapse.path, "") for name in ("lapse", "redis")]


def test_a_planted_cliff_is_flagged(products):
    pair = Shape("list", "packed", 8), Shape("list", "packed", 16)
    with servers_of(products, CORE) as servers:
        # Every key is now matched against all of these.
        patterns = [f"~*absent{number}" for number in range(5000)]
        servers["lapse"].call("ACL", "SETUSER", "default", "resetkeys", *patterns, "~key*")
        findings = list(commands.survey(servers, pair, 1, 1, "LLEN.*one"))
    costs = [finding for finding in findings if finding.unit == "us"]
    assert [(finding.topic, finding.is_flagged) for finding in costs] == [("LLEN", True)] * 2


def test_a_turn_counts_work_but_not_time_off_the_core(products):
    with metered_server(products[0], CORE, "enable-debug-command yes") as server:
        server.call("EVAL", "for i = 1, 1e7 do end", 0)
        assert server.take_longest_turn_us() > jobs.PAUSE_US
        server.call("DEBUG", "SLEEP", 0.2)
        assert server.take_longest_turn_us() < 100_000


def test_a_slice_of_the_jobs_and_crowds_runs(products, monkeypatch):
    monkeypatch.setattr(jobs, "ELEMENTS", 2000)
    monkeypatch.setattr(jobs, "TRIM_S", 0)
    monkeypatch.setattr(meter, "TRIES", 1)
    findings = list(jobs.survey(products, CORE, Shape("timed-hash", "many", 600), ""))
    assert [finding.topic for finding in findings] == ["memory", *jobs.JOBS]
    assert all(finding.figures["lapse"] > 0 for finding in findings[1:])
    findings = list(findings_of([functools.partial(
        crowds.survey, products, title="publishing to subscribers", scale=0.01)]))
    assert [list(finding.figures) for finding in findings] == [["lapse", "redis"]] * 2


def test_the_record_has_the_counts_and_the_worst_of_each_topic(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- cliffs -->\nold\n<!-- /cliffs -->\nafter\n")
    record(page, {
        "commands": [Finding("A", "bad", "us", {"lapse": 2000, "redis": 1000}),
                     Finding("A", "worse", "us", {"lapse": 3000, "redis": 1000, "valkey": 500}),
                     Finding("B", "within the factor", "us", {"lapse": 1400, "redis": 1000}),
                     Finding("C", "within the margin", "us", {"lapse": 100, "redis": 10})],
        "jobs": [Finding("D", "long", "us", {"lapse": 5000}, 2000)]}, "Here")
    assert page.read_text() == """before
<!-- cliffs -->
| Part | Rows | Flagged |
| --- | --: | --: |
| `commands` | 4 | 2 |
| `jobs` | 1 | 1 |

| The worst that is flagged | lapse | Redis | Valkey | Excess |
| --- | --: | --: | --: | --: |
| `worse` | 3,000 us | 1,000 us | 500 us | 6.0x |
| `long` | 5,000 us | - | - | 2.5x |

Here.
<!-- /cliffs -->
after
"""
