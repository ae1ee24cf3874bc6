"""redis-cli, redis-benchmark and the Prometheus exporter."""

import contextlib
import re
import urllib.request

import pytest

from support import encode, free_port, run, running, wait_for

pytestmark = pytest.mark.release_build


def printed_by(program, node, *arguments, stdin=b""):
    result = run(program, "-h", "127.0.0.1", "-p", node.port, *arguments, stdin=stdin.decode())
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    return result.stdout


@pytest.fixture
def filled(node):
    node.client.pipeline(("SET", f"small:{n}", "v") for n in range(500))
    node.client.pipeline([
        ("SET", "string", "x" * 5000), ("RPUSH", "list", *range(30)), ("SADD", "set", *range(20)),
        ("HSET", "hash", *range(20)), ("ZADD", "zset", *range(10)), ("XADD", "stream", "*", 1, 2)])
    return node


def test_cli_scan(filled):
    listed = printed_by("redis-cli", filled, "--scan", "--pattern", "small:*").split()
    assert set(listed) == {f"small:{n}" for n in range(500)}


def test_cli_bigkeys(filled):
    found = re.findall(r"Biggest +(\w+) found \W*(\w+)\W* has (\d+)",
                       printed_by("redis-cli", filled, "--bigkeys"))
    assert {kind: (key, int(size)) for kind, key, size in found} == {
        "string": ("string", 5000), "list": ("list", 30), "set": ("set", 20), "hash": ("hash", 10),
        "zset": ("zset", 5), "stream": ("stream", 1)}


def test_cli_memkeys(filled):
    output = printed_by("redis-cli", filled, "--memkeys")
    assert "Sampled 506 keys" in output
    assert 5000 <= int(re.search(r"Biggest string found \W*string\W* has (\d+)", output)[1]) < 10000


def test_cli_stat(filled):
    with running("stdbuf", "-oL", "redis-cli", "-h", "127.0.0.1", "-p", str(filled.port), "--stat",
                 "-i", "0.01") as process:
        keys, memory, clients, blocked, requests, *_ = [
            process.stdout.readline() for _ in range(3)][-1].split()
    assert (keys, clients, blocked) == ("506", "2", "0")
    assert re.fullmatch(r"[\d.]+[KM]", memory) and int(requests) >= 506


def test_cli_pipe(node):
    requests = b"".join(encode("SET", f"k{n}", n) for n in range(5000))
    assert "errors: 0, replies: 5000" in printed_by("redis-cli", node, "--pipe", stdin=requests)
    assert node.call("DBSIZE") == 5000


def test_benchmark_runs_all_of_its_tests(node):
    lines = printed_by("redis-benchmark", node, "-n", "200", "-c", "4", "--csv").splitlines()
    names = {line.split('"')[1].split()[0] for line in lines}
    assert {"PING_INLINE", "SET", "LPUSH", "SPOP", "HSET", "ZPOPMIN", "LRANGE_600", "MSET"} <= names
    assert node.info("stats")["total_error_replies"] == "0"


def test_prometheus_exporter(cluster):
    primary, replica = cluster.primary_with_replicas()
    primary.client.pipeline([("SET", "a", 1, "EX", 100), ("SET", "b", 1), ("GET", "a")])
    address = f"127.0.0.1:{free_port()}"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def scrape():
        with contextlib.suppress(OSError), direct.open(f"http://{address}/metrics") as page:
            return page.read().decode()
    with running("prometheus-redis-exporter", "-web.listen-address", address,
                 "-redis.addr", f"redis://127.0.0.1:{primary.port}"):
        lines = wait_for(scrape, "the exporter").splitlines()
    metrics = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    expected = {
        "redis_up": "1", 'redis_exporter_last_scrape_error{err=""}': "0",
        'redis_db_keys{db="db0"}': "2", 'redis_db_keys_expiring{db="db0"}': "1",
        'redis_commands_total{cmd="set"}': "2", "redis_keyspace_hits_total": "1",
        "redis_connected_slaves": "1",
    }
    assert {name: metrics.get(name) for name in expected} == expected
    assert float(metrics["redis_memory_used_bytes"]) > 0 and "redis_slowlog_length" in metrics
    assert any(name.startswith("redis_connected_slave_offset_bytes")
               and f'slave_port="{replica.port}"' in name for name in metrics)
