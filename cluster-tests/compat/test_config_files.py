"""Configuration and ACL files, as a running server reads and writes them."""

import os
import re
from pathlib import Path

import pytest

from support import Error, as_dict, run

from .test_command_docs import DOCS

STOCK_FILE = Path("/etc/redis/redis.conf")

pytestmark = pytest.mark.lapse_only


def settings(node):
    return as_dict(node.call("CONFIG", "GET", "*"))


def test_the_stock_file_of_redis_loads(cluster):
    if not os.access(STOCK_FILE, os.R_OK):
        pytest.skip(f"cannot read {STOCK_FILE}")
    node = cluster.node(config=STOCK_FILE, daemonize="no", pidfile="", logfile="")
    assert node.call("CONFIG", "GET", "zset-max-ziplist-entries")[1] == b"128"
    [line] = [line for line in node.log().splitlines() if "no effect" in line]
    assert "zset-max-listpack-entries" in line


def test_the_shipped_file_shows_the_defaults(cluster, tmp_path):
    path = tmp_path / "lapse.conf"
    path.touch()
    plain = cluster.node(config=path)
    names = {name.decode() for name in settings(plain)}
    paragraphs = [part for part in (DOCS / "lapse.conf").read_text().split("\n\n")
                  if "Example" not in part]
    lines = [line[2:] for part in paragraphs for line in part.splitlines()
             if line[2:].split(" ")[0] in names and not line.endswith(".") or line == "# dir ."]
    assert len(lines) > 20
    path.write_text("\n".join(lines))
    ours, defaults = settings(cluster.node(config=path)), settings(plain)
    assert {name for name in ours if ours[name] != defaults[name]} == {b"port", b"dir"}


def test_no_directive_has_two_rows(node):
    assert len(node.call("CONFIG", "GET", "*")) == 2 * len(settings(node))


def test_every_directive_is_documented(node):
    text = (DOCS / "configuration.md").read_text()
    words = set(re.findall(r"[\w*-]+", " ".join(re.findall(r"`([^`\n]+)`", text))))
    families = tuple(word[:-1] for word in words if word.endswith("-*"))
    assert [name for name in map(bytes.decode, settings(node))
            if name not in words and not name.startswith(families)
            and not re.search("slave|ziplist|_|^primary", name)] == []


@pytest.mark.parametrize("text, cause", [
    ("port 1\nnosuch 1", "lapse.conf:2"),
    ("\n\nrename-command FLUSHAL hidden", "lapse.conf:3: No such command"),
    ("rename-command SET hidden\nrename-command GET hidden", "name already exists"),
    ("rename-command FLUSHALL", "its new name"),
    ("notify-keyspace-events Q", "Invalid event class"),
    ("notify-keyspace-events KEo", "class 'o'"),
    ("locale-collate de_DE.UTF-8", "C, POSIX"),
    ("replica-read-only no", "always read-only"),
    ("user a on\nuser b >hidden +nosuch", "lapse.conf:2: Error in ACL SETUSER modifier '+nosuch'"),
    ("user a on\nuser a off", "Duplicate user 'a'"),
    ("user a on\naclfile users.acl", "not from both"),
    ("aclfile absent.acl", "absent.acl"),
    ("user a (~a >hidden)", "'(~a >...'"),
    ('user a "(~a) +get)"', "cannot end with ')'"),
    ("requirepass=hidden", "lapse.conf:1: requirepass=: unknown"),
    ("shutdown-on-sigterm save nosave", "SAVE and NOSAVE"),
    ("requirepass two hidden", "lapse.conf:1")])
def test_a_bad_file_stops_the_start_with_its_cause(lapse, tmp_path, text, cause):
    (tmp_path / "lapse.conf").write_text(text)
    result = run(lapse.path, "lapse.conf", "--port", 0, cwd=tmp_path)
    assert result.returncode == 1 and cause in result.stderr
    assert "hidden" not in result.stdout + result.stderr


def test_a_rewrite_keeps_settings_users_and_comments(cluster, tmp_path):
    path = tmp_path / "lapse.conf"
    path.write_bytes(b"\xef\xbb\xbf# mine\r\nTIMEOUT\t500\r\nuser old on nopass +get ~*")
    node = cluster.node(config=path)
    password = 'a "b\nport 1\\'
    node.call("CONFIG", "SET", "timeout", 600, "requirepass", password, "lfu-log-factor", 3)
    node.call("ACL", "SETUSER", 'n"ew', "on", ">hidden", "~it's*", "+@read", "(+set %W~a\\*)")
    node.call("ACL", "DELUSER", "old")
    node.call("CONFIG", "REWRITE")
    before = settings(node), node.call("ACL", "LIST")
    node.stop()
    node.start()
    node.call("AUTH", password)
    assert (settings(node), node.call("ACL", "LIST")) == before
    text = path.read_text()
    assert "# mine" in text and "hidden" not in text and "user default" not in text


def test_a_rewrite_leaves_to_an_included_file_what_it_settles(cluster, tmp_path):
    path, included = tmp_path / "lapse.conf", tmp_path / "secrets.conf"
    users = "user changed on nopass +ping\nuser deleted on nopass +@all\n"
    included.write_text(f"{users}user kept on >old\nmasterauth hidden\ntimeout 500")
    path.write_text(f"masterauth unused\ninclude {included}\n")
    node = cluster.node(config=path, user=("flagged", "on"), save="100 1")
    node.call("ACL", "SETUSER", "changed", "-ping")
    node.call("ACL", "DELUSER", "deleted")
    node.call("CONFIG", "SET", "timeout", 600)
    included.write_text(f"{users}user kept on >new\nmasterauth newer\ntimeout 500")
    node.call("CONFIG", "REWRITE")
    node.stop()
    node.start()
    assert "hidden" not in path.read_text()
    assert [settings(node)[name] for name in (b"masterauth", b"timeout", b"save")] == [
        b"newer", b"600", b"100 1"]
    assert node.call("ACL", "DRYRUN", "changed", "PING") != "OK"
    assert node.attempt("AUTH", "deleted", "").code == "WRONGPASS"
    assert node.call("AUTH", "kept", "new") == "OK"


def test_an_acl_file_is_loaded_whole_or_not_at_all(cluster, tmp_path):
    path = tmp_path / "users.acl"
    path.write_bytes(b'\xef\xbb\xbfUSER a\tON >"x +@all ~a:*\r\n\r\n'
                     b'# note\r\nuser b on nopass +ping')
    node = cluster.node(aclfile=path)
    stays, goes = node.connect(), node.connect()
    assert stays.call("AUTH", "a", '"x') == goes.call("AUTH", "b", "") == "OK"
    users = node.call("ACL", "LIST")

    path.write_text("user c on\nuser d <hidden\n")
    error = node.attempt("ACL", "LOAD").text
    assert "users.acl:2" in error and "hidden" not in error
    assert node.call("ACL", "LIST") == users
    node.client.pipeline([("ACL", "SAVE"), ("ACL", "SETUSER", "e"), ("ACL", "LOAD")])
    assert node.call("ACL", "LIST") == users

    path.write_text("user a on +@all ~other\n")
    node.call("ACL", "LOAD")
    assert isinstance(stays.attempt("GET", "a:1"), Error) and stays.call("GET", "other") is None
    assert goes.read_until_closed() == b""


def test_an_acl_file_that_is_cut_short_does_not_open_the_server(cluster, tmp_path):
    path = tmp_path / "users.acl"
    path.write_text("user default on >secret +@all\n")
    node = cluster.node(aclfile=path)
    path.write_text("")
    assert node.client.pipeline([("AUTH", "secret"), ("ACL", "LOAD")]) == ["OK", "OK"]
    assert node.connect().attempt("PING").code == "NOAUTH"


def test_a_refused_set_leaves_the_default_users_password(cluster, node):
    node.call("ACL", "SETUSER", "default", ">secret")
    taken = cluster.node().port
    assert isinstance(node.attempt("CONFIG", "SET", "requirepass", "new", "port", taken), Error)
    assert [repr(reply)[:18] for reply in node.connect().pipeline([("PING",), ("AUTH", "secret")])
            ] == ["Error(text='NOAUTH", "'OK'"]
