"""What is written for Redis or Valkey, or by them, works on lapse."""

import datetime
import grp
import json
import os
import re
import shlex
import stat

import pytest

from support import Error, as_dict, output_of, run, wait_for

from .side_by_side import assert_same_replies
from .test_command_docs import described
from .test_config_files import settings

pytestmark = pytest.mark.lapse_only

# CONFIG GET gives these only by their whole names.
HIDDEN = """
    aof-disable-auto-gc cluster-message-gossip-perc cluster-ping-interval debug-context
    cluster-slot-migration-max-archived-tasks cluster-slot-migration-sync-buffer-drain-timeout
    enable-debug-assert io-threads-always-active key-load-delay lazyexpire-nested-arbitrary-keys
    loading-process-events-interval-bytes lua-enable-deprecated-api lua-enable-insecure-api
    min-io-threads-avoid-copy-reply min-string-size-avoid-copy-reply prefetch-batch-max-size
    min-string-size-avoid-copy-reply-threaded rdb-key-save-delay repl-rdb-channel
    use-exit-on-panic watchdog-period""".split()

OF_OLDER_VERSIONS = """
    slave-serve-stale-data yes
    slave-read-only yes
    slave-priority 100
    repl-ping-slave-period 10
    min-slaves-to-write 0
    client-output-buffer-limit slave 256mb 64mb 60
    list-max-ziplist-entries 512
    list-max-ziplist-value 64
    lua-time-limit 5000
    lua-replicate-commands yes
    supervised upstart
    gopher-enabled no
    server_cpulist 0-7:2
    oom-score-adj yes
    io-threads-do-reads yes
    dynamic-hz yes
    aof-load-broken no
    events-per-io-thread 2
    locale-collate C
    propagation-error-behavior panic
    notify-keyspace-events KEa
    shutdown-on-sigterm failover
    user old on nopass ~* +@all -stralgo -host: -post -@json +ft.search +cluster|slots
"""


@pytest.fixture(params=["redis_7", "redis", "valkey"])
def peer(request):
    return request.getfixturevalue(request.param)


def test_every_directive_of_a_peer_is_taken_and_so_is_its_rewrite(cluster, peer, tmp_path):
    path = tmp_path / "peer.conf"
    path.touch()
    theirs = cluster.node(peer, config=path)
    values = as_dict(theirs.call("CONFIG", "GET", "*", *HIDDEN))
    assert len(values) > 150
    del values[b"slaveof"], values[b"replicaof"]
    path.write_text("".join(f"{name.decode()} {json.dumps(value.decode())}\n"
                            for name, value in values.items()))
    assert settings(cluster.node(config=path)).keys() >= values.keys()
    theirs.call("ACL", "SETUSER", "app", "on", ">secret", "~app:*", "+@read", "(+set %W~log)")
    theirs.call("CONFIG", "SET", "maxmemory", "3gb", "notify-keyspace-events", "AKE")
    theirs.call("CONFIG", "REWRITE")
    node = cluster.node(config=path)
    assert as_dict(node.call("CONFIG", "GET", "maxmemory", "notify-keyspace-events")) == {
        b"maxmemory": b"3221225472", b"notify-keyspace-events": b"AKE"}
    assert node.client.pipeline([("AUTH", "app", "secret"), ("SET", "log", 1)]) == ["OK", "OK"]


def test_the_directives_of_older_versions_are_taken(cluster, tmp_path):
    (tmp_path / "old.conf").write_text(OF_OLDER_VERSIONS)
    node = cluster.node(config=tmp_path / "old.conf")
    assert "gopher-enabled" in node.log() and b"old" in node.call("ACL", "USERS")


def test_rules_may_name_every_command_and_category_of_a_peer(cluster, node, peer, tmp_path):
    path = tmp_path / "users.acl"
    path.touch()
    theirs = cluster.node(peer, aclfile=path)
    for number, name in enumerate([*described(theirs),
                                   *(f"@{each.decode()}" for each in theirs.call("ACL", "CAT"))]):
        theirs.call("ACL", "SETUSER", f"with{number}", f"+{name}")
        theirs.call("ACL", "SETUSER", f"without{number}", "+@all", f"-{name}")
    theirs.call("ACL", "SAVE")
    assert cluster.node(aclfile=path).call("ACL", "USERS") == theirs.call("ACL", "USERS")
    assert "Unknown command" in node.attempt("ACL", "SETUSER", "a", "-flushal").text


DATABASE_RULES = """
    ACL SETUSER a on nopass +@all ~* &* db=3,1,1 (+get ~* resetdbs) (+set ~* db=2)
    ACL SETUSER b db=-1
    ACL SETUSER b db=
    ACL SETUSER b db=1,
    ACL SETUSER b db=one
    ACL SETUSER c on nopass +@all ~* &* db=0 db=1
    ACL GETUSER a
    ACL DRYRUN c get k
    ACL DRYRUN c SELECT 2
    AUTH c x
    GET k
    DBSIZE
    WATCH k
    EVAL "return 1" 0
    PING
    PUBLISH channel message
    SELECT 2
    MULTI
    SELECT 1
    SET k v
    EXEC
    GET k
    MOVE k 2
    COPY k j DB 2
    COPY k j DB 1
    SWAPDB 1 2
    FLUSHALL
    FLUSHDB
    EVAL "return redis.acl_check_cmd('select', '0')" 0
    AUTH a x
    SELECT 3
    SET k v
"""


def test_rules_about_databases_act_as_in_valkey(cluster, node, valkey):
    assert_same_replies(node, cluster.node(valkey), DATABASE_RULES)


def test_no_command_reaches_into_another_database(node):
    node.call("SET", "hidden", 1)
    node.call("ACL", "SETUSER", "a", "on", "nopass", "+@all", "~*", "db=1")
    node.call("AUTH", "a", "x")
    assert node.attempt("MOVE", "hidden", 1).code == "NOPERM"
    assert node.attempt("COPY", "hidden", "k", "DB", 1).code == "NOPERM"
    node.call("SELECT", 1)
    assert node.attempt("COPY", "k", "hidden", "REPLACE", "DB", 0).code == "NOPERM"
    assert isinstance(node.attempt("EVAL", "return redis.call('SELECT', 0)", 0), Error)
    assert b" db=1 " in node.call("ACL", "LIST")[0]


@pytest.mark.parametrize("log_format, read", [
    ("json", json.loads),
    ("logfmt", lambda line: dict(pair.split("=", 1) for pair in shlex.split(line)))])
def test_a_structured_log_keeps_text_as_text(cluster, log_format, read):
    node = cluster.node(log_format=log_format, log_timestamp_format="iso8601",
                        enable_debug_command="yes", environment={"TZ": "XYZ3:30"})
    node.call("DEBUG", "LOG", 'a "b" \\ \n level=c')
    node.call("CONFIG", "SET", "log-timestamp-format", "milliseconds")
    node.call("DEBUG", "LOG", "later")
    records = [read(line) for line in node.log().splitlines()]
    [first] = [record for record in records if record["message"].endswith(
        'a "b" \\ \\x0a level=c')]
    [later] = [record for record in records if record["message"].endswith("later")]
    assert (int(first["pid"]), first["role"], first["level"]) == (node.pid, "primary", "warning")
    assert first["timestamp"].endswith("-03:30")
    written_s = datetime.datetime.fromisoformat(first["timestamp"]).timestamp()
    assert int(later["timestamp"]) / 1000 == pytest.approx(written_s, abs=600)


def test_the_socket_goes_to_its_group(cluster, lapse, tmp_path):
    groups = [each.gr_gid for each in grp.getgrall()] if os.getuid() == 0 else os.getgroups()
    group = grp.getgrgid([os.getgid(), *groups][-1])
    path = tmp_path / "socket"
    node = cluster.node(unixsocket=path, unixsocketgroup=group.gr_name, unixsocketperm=660)
    node.call("PING")
    assert (path.stat().st_gid, stat.S_IMODE(path.stat().st_mode)) == (group.gr_gid, 0o660)
    result = run(lapse.path, "--port", 0, "--unixsocket", "other", "--unixsocketgroup", "no-such",
                 cwd=tmp_path)
    assert result.returncode == 1 and "no such group" in result.stderr


def test_clients_learn_the_availability_zone(cluster):
    node = cluster.node(availability_zone="west-1")
    assert node.info("server")["availability_zone"] == "west-1"
    assert as_dict(node.call("HELLO"))[b"availability_zone"] == b"west-1"


def test_nodes_with_one_hash_seed_scan_alike(cluster):
    def first_page(node):
        node.client.pipeline(("SET", key, 1) for key in range(1000))
        cursor, keys = node.call("SCAN", 0)
        return cursor, sorted(keys)
    pages = [first_page(cluster.node(hash_seed=seed)) for seed in ("a", "a", "b")]
    assert pages[0] == pages[1] != pages[2]


def test_under_lrm_only_a_write_counts_as_a_use(cluster):
    clock = cluster.wall_clock()
    node = cluster.node(maxmemory_policy="allkeys-lrm", environment=clock.environment)
    node.call("MSET", "read", 1, "written", 1)
    clock.set(1000)
    wait_for(lambda: node.call("OBJECT", "IDLETIME", "read") > 900, "the key to age")
    node.client.pipeline([("GET", "read"), ("INCR", "written")])
    assert node.call("OBJECT", "IDLETIME", "read") > 900
    assert node.call("OBJECT", "IDLETIME", "written") < 900


def test_the_version_of_redis_comes_first(lapse, node):
    server = node.info("server")
    assert re.findall(r"\d+\.\d+\.\d+", output_of(lapse.path, "--version")) == [
        server["redis_version"], server["lapse_version"]]
