"""What /metrics shows, and the alert rules that read it."""

import math
import re

import pytest
import yaml

from support import fetch, free_port, output_of, scrape, wait_for, wait_for_sync

from .documents import ROOT, code_blocks

pytestmark = pytest.mark.lapse_only

RULES = ROOT / "docs" / "alerts.yml"


def test_promtool_accepts_the_pages_and_they_have_every_metric_that_is_named(cluster, etcd):
    ports = free_port(), free_port(), free_port()
    primary = cluster.node(metrics_port=ports[0], appendonly="yes")
    cluster.replica(primary, metrics_port=ports[1])
    etcd.group(1, metrics_port=ports[2])
    primary.call("SET", "k", "v")
    pages = [fetch(port, "/metrics")[1] for port in ports]
    for page in pages:
        output_of("promtool", "check", "metrics", stdin=page)

    shown = set(re.findall(r"^lapse_(\w+)", "".join(pages), re.MULTILINE))
    table = (ROOT / "node" / "admin" / "metrics" / "table.c").read_text()
    assert shown == set(re.findall(r'^    \{"(\w+)"', table, re.MULTILINE))
    assert shown >= set(re.findall(r"\blapse_(\w+)", RULES.read_text()))
    manual = (ROOT / "docs" / "monitoring.md").read_text().partition("`lapse_`")[2]
    assert shown >= set(re.findall(r"`(\w+)`", "".join(re.findall(r"\n\|[^|]*", manual))))


def test_the_figures_follow_the_data(cluster):
    port = free_port()
    node = cluster.node(metrics_port=port, maxmemory="1gb")
    node.client.pipeline([("SET", "a", 1), ("SET", "b", 1, "EX", 100), ("SET", "c", 1, "PX", 1),
                          ("GET", "a"), ("GET", "none"), ("LPOP", "a"), ("CONFIG", "GET", "port")])
    wait_for(lambda: node.info("stats")["expired_keys"] == "1", "the expiry")
    figures = scrape(port)
    expected = {'db_keys{db="0"}': 2, 'db_keys_expiring{db="0"}': 1, "keyspace_hits_total": 1,
                "keyspace_misses_total": 1, 'commands_total{cmd="set"}': 3, "primary": 1,
                'commands_total{cmd="config|get"}': 1, 'commands_failed_total{cmd="lpop"}': 1,
                "expired_keys_active_total": 1, "memory_max_bytes": 2**30, "memory_evicts": 0,
                "ready": 1, "recovering": 0, "rdb_last_save_ok": 1, "connected_clients": 1}
    assert {name: figures[name] for name in expected} == expected
    late_ms = int(node.info("stats")["expire_lateness_max_ms"])
    assert figures["expire_lateness_seconds_total"] == late_ms / 1000


def test_lag_is_unbounded_until_known_and_grows_in_silence(cluster, node):
    port = free_port()
    relay = cluster.relay(node)
    relay.cut()
    replica = cluster.replica(node, relay, wait=False, metrics_port=port)
    figures = scrape(port)
    assert (figures["replica_lag_seconds"], figures["primary_link_up"]) == (math.inf, 0)
    relay.heal()
    wait_for_sync(node, replica)
    wait_for(lambda: scrape(port)["replica_lag_seconds"] < 0.3, "a small lag")
    relay.stall()
    wait_for(lambda: 0.4 < scrape(port)["replica_lag_seconds"] < 30, "a larger one")
    relay.heal()


def test_clock_steps_recoveries_and_set_aside_data_are_counted(cluster):
    ports = free_port(), free_port()
    clock = cluster.wall_clock()
    primary = cluster.node(metrics_port=ports[0], environment=clock.environment)
    replica = cluster.replica(primary, metrics_port=ports[1], save=(3600, 1000))
    primary.call("SET", "k", "v")
    wait_for_sync(primary, replica)
    primary.kill()
    primary.start()
    wait_for(lambda: scrape(ports[0])["recoveries_total"] == 1, "the recovery")
    clock.set(-100)
    wait_for(lambda: scrape(ports[0])["clock_steps_total"] == 1, "the step")
    assert scrape(ports[0])["clock_last_step_seconds"] == pytest.approx(-100, abs=1)

    assert scrape(ports[1])["set_aside_saves_total"] == 0
    replica.call("REPLICAOF", "NO", "ONE")
    replica.call("SET", "only", "here")
    replica.call("REPLICAOF", "127.0.0.1", primary.port)
    wait_for(lambda: scrape(ports[1])["set_aside_saves_total"] == 1, "the file")


def test_no_key_or_secret_is_shown(cluster):
    port = free_port()
    node = cluster.node(metrics_port=port, masterauth="hush1", rename_command=("DBSIZE", "hush2"))
    replies = node.client.pipeline([
        ("HUSH2",), ("SET", "hush3", "hush4"), ("HUSH5",), ("CLIENT", "SETNAME", "hush6"),
        ("ACL", "SETUSER", "hush7", ">hush8"), ("EVAL", "return {err='HUSH9 x'}", 0)])
    assert replies[:2] == [0, "OK"]
    page = fetch(port, "/metrics")[1]
    assert "hush" not in page.lower() and str(node.directory) not in page


def test_replicas_with_one_odd_name_leave_the_page_valid(cluster):
    port = free_port()
    primary = cluster.node(metrics_port=port)
    for _ in range(2):
        cluster.replica(primary, replica_announce_ip="twin", replica_announce_port=1)
    assert scrape(port)['connected_replica_offset_bytes{replica="twin:1"}'] == 0
    odd = primary.connect()
    odd.attempt("REPLCONF", "ip-address", b'a"\\\xff,lag_ms=x')
    odd.send("PSYNC", "?", -1)
    wait_for(lambda: scrape(port)["connected_replicas"] == 3, "the third")
    output_of("promtool", "check", "metrics", stdin=fetch(port, "/metrics")[1])


def test_the_manuals_configuration_and_the_rules_are_valid(tmp_path):
    (tmp_path / "prometheus.yml").write_text(code_blocks("monitoring.md")["prometheus.yml"])
    (tmp_path / "alerts.yml").symlink_to(RULES)
    assert "rules found" in output_of("promtool", "check", "config", tmp_path / "prometheus.yml")


# For each alert: samples a minute apart that fire it by the tenth minute, and changes to them, each
# of which keeps it silent.
CASES = {
    "LapseDown": ({"up": "1x5 0x5"}, {"up": "1x9 0"}),
    "LapseNotReady": ({"ready": "0x10"}, {"ready": "1x8 0 0"}),
    "LapseReplicaLinkDown": ({"primary_link_up": "0x10"}, {"primary_link_up": "1x8 0 0"}),
    "LapseReplicaLagging": ({"replica_lag_seconds": "2x10", "primary_link_up": "1x10"},
                            {"replica_lag_seconds": "0.9x10", "primary_link_up": "0x10"}),
    "LapseFreshReadsFailing": ({"fresh_reads_timed_out_total": "0x8 1 1"},
                               {"fresh_reads_timed_out_total": "0 1x9"}),
    "LapseForwardingFailing": (
        {"forwarded_not_run_total": "3x10", "forwarded_unconfirmed_total": "0x8 1 1"},
        {"forwarded_unconfirmed_total": "1x10"}),
    "LapseCoordinatorDown": ({"coordinator_up": "0x10"}, {"coordinator_up": "1x8 0 0"}),
    "LapseShardTrouble": ({"shard_trouble": "1x10", "coordinator_up": "1x10"},
                          {"shard_trouble": "0x9 1", "coordinator_up": "0x10"}),
    "LapseShardDegraded": (
        {"shard_in_sync_members": "2x10", "shard_members": "3x10", "shard_serving": "1x10"},
        {"shard_in_sync_members": "3x7 2x2", "shard_serving": "0x10"}),
    "LapseFailingOverOften": ({"shard_failovers_total": "0+1x10"},
                              {"shard_failovers_total": "0x5 3x4"}),
    "LapseExpiryLate": (
        {"expire_lateness_seconds_total": "0+200x10", "expired_keys_active_total": "0+100x10"},
        {"expire_lateness_seconds_total": "0x10", "expired_keys_active_total": "0+1000x10"}),
    "LapseKeysOverdue": ({"overdue_keys": "20000x10", "primary": "1x10"},
                         {"overdue_keys": "0x7 20000x2", "primary": "0x10"}),
    "LapseMemoryNearlyFull": (
        {"memory_used_bytes": "96x10", "memory_not_counted_bytes": "1x10",
         "memory_max_bytes": "100x10", "memory_evicts": "0x10"},
        {"memory_not_counted_bytes": "10x10", "memory_max_bytes": "0x10", "memory_evicts": "1x10"}),
    "LapseConnectionsRejected": ({"connections_rejected_total": "0x8 1 1"},
                                 {"connections_rejected_total": "7x10"}),
    "LapseDiskFailing": (
        {"rdb_last_save_ok": "1x10", "aof_last_write_ok": "0x10", "aof_last_rewrite_ok": "1x10"},
        {"aof_last_write_ok": "1x10"}),
    "LapseDataSetAside": ({"set_aside_saves_total": "1x10", "uptime_seconds": "5+60x10"},
                          {"set_aside_saves_total": "0x10", "uptime_seconds": "9000+60x10"}),
    "LapseRecovered": ({"recoveries_total": "1x10", "uptime_seconds": "5+60x10"},
                       {"recoveries_total": "0x10", "uptime_seconds": "9000+60x10"}),
    "LapseClockStepped": ({"clock_steps_total": "0x5 1x4"}, {"clock_steps_total": "1x10"}),
}


def test_each_alert_fires_and_keeps_silent_when_it_should(tmp_path):
    def case(rule, samples, fires):
        series = [{"series": (name if name == "up" else f"lapse_{name}") + '{job="lapse"}',
                   "values": values} for name, values in samples.items()]
        alert = {"exp_labels": {"job": "lapse", **rule["labels"]},
                 "exp_annotations": rule["annotations"]}
        return {"interval": "1m", "input_series": series, "alert_rule_test": [
            {"eval_time": "10m", "alertname": rule["alert"], "exp_alerts": [alert] * fires}]}

    tests = []
    for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]:
        firing, changes = CASES[rule["alert"]]
        tests.append(case(rule, firing, True))
        tests += [case(rule, {**firing, name: values}, False) for name, values in changes.items()]
    (tmp_path / "tests.yml").write_text(yaml.dump({"rule_files": [str(RULES)], "tests": tests}))
    output_of("promtool", "test", "rules", tmp_path / "tests.yml")
