"""The audit as a command: its example, its faults, its reports, and commands that go wrong."""

import json
import os
import re
import signal
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import Connection, fetch, running, wait_for

from .audited import audited

SHOP = Path(__file__).parents[2] / "docs" / "examples" / "audit" / "shop.py"
NO_FAULTS = ("audit", "--faults", "none")


def test_the_examples_bug_is_found_and_the_named_cure_cures_it(lab, scenario):
    # A seed's lag is shorter than a loaded machine's pauses.
    faults = scenario("lag primary 4s\n")
    result = lab.attempt("audit", "--scenario", faults, "--", sys.executable, SHOP)
    assert result.returncode == 1, result.stdout + result.stderr
    assert re.search(r"false misses of :\*:cart:\*\n  GET :1:cart:42 by shop on n[23], "
                     r"[\d.]+ ms after the write, under lag n1 4s\n", result.stdout)
    cure = re.findall(r"Cure: (--set \S+),", result.stdout)[0].split()
    cured = lab.run("audit", "--faults", "lag", *cure, "--", sys.executable, SHOP)
    assert "the cart shows ['tea', 'milk']" in cured and "\n0 findings in 4 reads" in cured


def test_the_printed_seed_repeats_faults_that_precede_the_command(lab):
    command = ("--", "sh", "-c", f'{lab.program} status --json --dir "$LAPSE_LAB_DIR"')
    first = lab.run("audit", *command)
    seed = re.findall(r"Repeat these faults with --seed (\d+)\.", first)[0]
    lags = [re.findall(r'"lag_ms": (\d+),\s+"partitioned"', output)
            for output in (first, lab.run("audit", "--seed", seed, *command))]
    assert lags[0] == lags[1] and int(lags[0][0]) >= 100


def test_more_faults_follow_once_the_command_is_at_work(lab):
    with audited(lab, "--seed", 10) as audit:
        audit.connect(0).call("SET", "k", 1)

        def pid():
            return json.loads(audit.order("status", "--json"))["nodes"][0]["pid"]
        first = pid()
        wait_for(lambda: pid() not in (first, None), "the primary to restart")
    assert audit.report["seed"] == 10


def test_keys_and_values_stay_text(lab, tmp_path):
    keys = {b"<a>&\"]]>": "<a>&\"]]>", "ключ🔑".encode(): "ключ🔑",
            b"\x1b[2J\r\n": r"\x1b[2J\x0d\x0a",
            b"\xff\x00": r"\xff\x00", "\uffff".encode(): r"\xef\xbf\xbf",
            "\u009b".encode(): r"\xc2\x9b", "я".encode() * 500: "я" * 59 + "…"}
    with audited(lab, "--faults", "none", "--junit", tmp_path / "audit.xml") as audit:
        primary, behind = audit.connect(0), audit.connect(1)
        audit.order("partition", "n2")
        for key in keys:
            primary.call("SET", key, key)
            behind.call("GET", key)
    findings = audit.findings("false miss")
    assert [finding["key"] for finding in findings] == list(keys.values())
    assert [finding["expected"] for finding in findings][:-1] == list(keys.values())[:-1]
    suite = ElementTree.parse(tmp_path / "audit.xml").getroot()
    failures = [failure.text for failure in suite.iter("failure")]
    assert (int(suite.get("tests")), int(suite.get("failures"))) == (
        len(suite.findall("testcase")), len(failures))
    assert all(any(f"GET {key} by" in text for text in failures) for key in keys.values())


def test_many_findings_are_all_counted_and_few_are_kept(lab):
    names = [f"{a}{b}:{n}" for n in range(2) for a in "ghijklmnopqr" for b in "ghijklmnop"]
    names += [f"user_{number}" for number in range(60)]
    with audited(lab, "--faults", "none") as audit:
        audit.order("partition", "n2")
        audit.connect(0).pipeline([("SET", name, 1) for name in reversed(names)])
        audit.connect(1).pipeline([("GET", name) for name in reversed(names)])
    groups = {group["pattern"]: group for group in audit.report["groups"]}
    assert len(groups) <= 101 and "*" in groups
    assert sum(group["count"] for group in groups.values()) == audit.report["false_misses"] > 250
    assert max(len(group["findings"]) for group in groups.values()) <= 50


def test_a_scenario_shapes_the_cluster_and_the_page_is_served(lab, scenario):
    with audited(lab, "--page", "--scenario", scenario("cluster --replicas 1\ncut n2\n")) as audit:
        status = json.loads(audit.order("status", "--json"))
        assert [node["faults"]["cut"] for node in status["nodes"]] == [False, True]
        assert fetch(int(status["page"].split(":")[2].strip("/")), "/")[0] == 200


@pytest.mark.parametrize("options", [("--password", "p@ss word"), ("--tls",), ("--etcd",)])
def test_the_addresses_are_all_that_a_client_needs(lab, options):
    client = ("import os, redis\n"
              "tls = {'ssl_ca_certs': path} if (path := os.getenv('REDIS_CA_FILE')) else {}\n"
              "redis.from_url(os.environ['REDIS_URL'], **tls).set('k', 1)\n"
              "for url in os.environ['REDIS_REPLICA_URLS'].split(','):\n"
              "    assert redis.from_url(url, **tls).get('k') == b'1'")
    report = json.loads(lab.run(*NO_FAULTS, "--json", "--set", "replica-reads=fresh", *options,
                                "--", sys.executable, "-c", client))
    assert (report["acknowledged_writes"], report["right_reads"]) == (1, 2)


def test_each_shard_is_judged_by_its_own_primary(lab):
    with audited(lab, "--faults", "none", "--shards", 2, "--replicas", 1) as audit:
        nodes = json.loads(audit.order("status", "--json"))["nodes"]
        for key, primary, replica in ("b", *nodes[:2]), ("a", *nodes[2:]):
            with Connection(primary["port"]) as writer, Connection(replica["port"]) as reader:
                writer.call("SET", key, key)
                assert reader.pipeline([("READONLY",), ("GET", key)]) == ["OK", key.encode()]
    assert (audit.status, audit.report["right_reads"]) == (0, 2)


@pytest.mark.parametrize("command, status, cause", [
    (["no-such-program"], 127, "cannot run 'no-such-program'"),
    (["/dev/null"], 126, "Permission denied"),
    (["sh", "-c", "exit 7", "--help"], 7, "status 7"),
    (["sh", "-c", "kill -9 $$"], 137, "status 137"),
])
def test_a_failed_command_gives_its_own_status(lab, tmp_path, command, status, cause):
    result = lab.attempt(*NO_FAULTS, "--junit", tmp_path / "audit.xml", "--", *command)
    assert result.returncode == status and cause in result.stderr
    assert ElementTree.parse(tmp_path / "audit.xml").find("testcase/error") is not None


@pytest.mark.parametrize("arguments, cause", [
    ([], "name a command"),
    (["--"], "name a command"),
    (["true"], "write `--` before"),
    (["--faults", "some", "--", "true"], "all, lag or none"),
    (["--replicas", 0, "--", "true"], "need a replica"),
    (["--scenario", "/absent", "--", "true"], "/absent"),
    (["--junit", "/absent/audit.xml", "--", "true"], "cannot write /absent/audit.xml"),
])
def test_a_malformed_audit_starts_nothing(lab, arguments, cause):
    assert cause in lab.complaint("audit", *arguments, status=2)


def test_a_report_that_cannot_be_written_fails_the_audit(lab):
    result = lab.attempt(*NO_FAULTS, "--junit", "/dev/full", "--", "true")
    assert result.returncode == 1 and "cannot write /dev/full: No space" in result.stderr


def test_a_scenario_that_does_not_hold_ends_the_audit(lab, scenario):
    result = lab.attempt("audit", "--scenario", scenario("wait 1ms\nn1 GET k -> v\n"), "--",
                         "sleep", 1000)
    assert result.returncode == 1 and "test.scenario:2" in result.stderr


@pytest.mark.parametrize("lines, is_cut_short", [("lag n2 1s\n", False),
                                                 ("wait 1h\nkill primary\n", True)])
def test_faults_that_never_came_are_reported(lab, scenario, tmp_path, lines, is_cut_short):
    junit = tmp_path / "audit.xml"
    output = lab.run("audit", "--json", "--junit", junit, "--scenario", scenario(lines), "--",
                     "true")
    assert json.loads(output)["scenario_cut_short"] == is_cut_short
    assert ("ended before the scenario" in junit.read_text()) == is_cut_short


def test_a_lab_that_does_not_start_is_an_error_in_junit(lab, tmp_path):
    junit = tmp_path / "audit.xml"
    lab.complaint(*NO_FAULTS, "--junit", junit, "--set", "bogus=1", "--", "true")
    errors = ElementTree.parse(junit).findall("testcase/error")
    assert ["bogus: unknown directive" in error.attrib["message"] for error in errors] == [True]


def test_under_nohup_a_hangup_ends_nothing(lab):
    with running("nohup", lab.program, *NO_FAULTS, "--", "sh", "-c", "echo begun; read line",
                 environment={"TMPDIR": str(lab.root)}) as process:
        assert "begun\n" in process.stdout
        os.kill(process.pid, signal.SIGHUP)
        process.communicate("\n", timeout=60)
        assert process.returncode == 0


@pytest.mark.parametrize("ending, status", [("exit", 0), ("timeout", 124), (signal.SIGINT, 130),
                                            (signal.SIGKILL, -9)])
def test_no_process_is_left_behind(lab, ending, status):
    """The grandchild has a session of its own, and in one case ignores SIGTERM."""
    trap = "trap \"\" TERM;" if ending == "timeout" else ""
    script = f"(setsid sh -c '{trap} echo pid $$; exec sleep 1000' &); read line; exit 0"
    with running(lab.program, *NO_FAULTS, "--timeout", "2s" if ending == "timeout" else "1h", "--",
                 "sh", "-c", script, environment={"TMPDIR": str(lab.root)}) as process:
        pid = int(next(line for line in process.stdout if line.startswith("pid ")).split()[1])
        if ending == "exit":
            process.stdin.write("\n")
        elif ending != "timeout":
            os.kill(process.pid, ending)
        assert process.wait(60) == status
        if ending == signal.SIGKILL:
            wait_for(lambda: not Path(f"/proc/{pid}").exists() and not list(lab.root.iterdir()),
                     "the command and the lab to end")
        assert not Path(f"/proc/{pid}").exists()
