"""An etcd with TLS or passwords."""

import pytest

from support import Authority, Etcd, wait_for, wait_for_group

from .states import PATIENT, state, wait_for_etcd, wait_for_trouble

pytestmark = pytest.mark.lapse_only

PASSWORD = 'hush "\\ é'


def switch_over(primary, replica):
    primary.call("FAILOVER")
    wait_for(lambda: replica.call("ROLE")[0] == b"master", "the switchover")
    return wait_for_group(primary, replica)


def test_certificates_are_checked_both_ways(cluster, authority, tmp_path):
    etcd = Etcd(cluster, authority=authority,
                flags=["--client-cert-auth", "--trusted-ca-file", authority.certificate])
    (tmp_path / "other").mkdir()
    stranger = Authority(tmp_path / "other")
    node = cluster.node()
    node.call("SET", "k", "v")

    def show(certificate, key):
        node.call("CONFIG", "SET", "coordinator-ca-cert-file", str(authority.certificate),
                  "coordinator-cert-file", str(certificate), "coordinator-key-file", str(key))

    node.call("CONFIG", "SET", "coordinator", etcd.urls.replace("https", "http"))
    wait_for_trouble(node, "https")
    node.call("CONFIG", "SET", "coordinator", etcd.urls)
    wait_for_trouble(node, "certificate problem", "coordinator-ca-cert-file")
    show(*authority.issue("locked", passphrase="hush"))
    wait_for_trouble(node, "private key")
    show(*stranger.issue("node"))
    wait_for(lambda: "private key" not in state(node, "trouble"), "another trouble")
    wait_for_trouble(node, "cert")
    assert etcd.record() is None
    show(*authority.issue("node"))
    assert wait_for_group(node)[0].call("GET", "k") == b"v"

    node.call("CONFIG", "SET", "coordinator-ca-cert-file", str(stranger.certificate))
    wait_for_trouble(node, "certificate problem")
    assert node.call("GET", "k") == b"v"


def test_a_wrong_password_is_named_and_can_be_put_right(cluster, etcd):
    etcd.require_password("lapse", PASSWORD)
    node = cluster.node()
    node.call("SET", "k", "v")
    node.call("CONFIG", "SET", "slowlog-log-slower-than", 0, "coordinator", etcd.urls)
    wait_for_trouble(node, "set coordinator-user")
    node.call("CONFIG", "SET", "coordinator-user", "lapse", "coordinator-password", "hush")
    wait_for_trouble(node, "invalid user ID or password")
    node.call("CONFIG", "SET", "coordinator-password", PASSWORD)
    assert wait_for_group(node)[0].call("GET", "k") == b"v"
    shown = [node.call("CONFIG", "GET", "*"), node.info("all"), node.call("SLOWLOG", "GET", 99)]
    assert "hush" not in repr(shown) + node.log()


def test_a_user_without_the_rights_is_named(etcd):
    etcd.require_password("lapse", PASSWORD, access="READ")
    account = {"coordinator_user": "lapse", "coordinator_password": PASSWORD}
    wait_for_trouble(etcd.node(**account), "refuses to write", "permission denied")
    wait_for_trouble(etcd.node(coordinator_prefix="other", **account), "permission denied")


def test_a_token_that_etcd_has_forgotten_is_renewed(etcd):
    etcd.require_password("lapse", PASSWORD)
    nodes = etcd.group(2, coordinator_user="lapse", coordinator_password=PASSWORD, **PATIENT)
    assert b"hush" not in open(f"/proc/{nodes[0].pid}/cmdline", "rb").read()
    # A new password, even the same, ends the user's tokens.
    etcd.call("auth/user/changepw", {"name": "lapse", "password": PASSWORD})
    nodes = switch_over(*nodes)
    etcd.kill()
    wait_for_etcd(*nodes, status="down")
    etcd.start()
    wait_for_etcd(*nodes)
    switch_over(*nodes)
