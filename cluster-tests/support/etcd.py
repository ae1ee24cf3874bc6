"""A real etcd for one test, and groups of nodes that it coordinates."""

import base64
import contextlib
import json
import os
import shutil
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any, Optional, Sequence

from .certificates import Authority
from .nodes import Cluster, Node, free_port
from .processes import Process
from .waiting import ELECTION_PATIENCE_S, wait_for

CALL_PATIENCE_S = 10.0


class EtcdError(Exception):
    pass


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


class EtcdMember(Process):
    """`port` is for clients. End it with `kill`: etcd has no clean exit status."""

    def __init__(self, directory: Path, authority: Optional[Authority], host: str) -> None:
        path = shutil.which(os.environ.get("ETCD_SERVER", "etcd"))
        assert path, "no etcd: install etcd-server, or set ETCD_SERVER"
        directory.mkdir()
        super().__init__(path, directory, [], {})
        self.port = free_port(2)
        self.url = f"{'https' if authority else 'http'}://{host}:{self.port}"
        self.peer_url = f"http://127.0.0.1:{self.port + 1}"
        self.data = directory / "data"
        self._tls = authority.client_context(authority.issue("test")) if authority else None

    def call(self, path: str, body: dict[str, Any], token: str = "") -> Any:
        """Posts to the JSON gateway, under /v3/."""
        address = self.url.partition("//")[2]
        connection = (HTTPSConnection(address, timeout=CALL_PATIENCE_S, context=self._tls)
                      if self._tls else HTTPConnection(address, timeout=CALL_PATIENCE_S))
        try:
            connection.request("POST", f"/v3/{path}", json.dumps(body),
                               {"Authorization": token} if token else {})
            response = connection.getresponse()
            text = response.read().decode()
        except (OSError, HTTPException) as error:
            raise EtcdError(error) from error
        finally:
            connection.close()
        if response.status != 200:
            raise EtcdError(text)
        return json.loads(text)

    def end(self) -> None:
        if self.is_running:
            self.kill()


class Etcd:
    """Running once it is made, and ended after the nodes that `cluster` starts later. With an
    authority it speaks TLS. `flags` are further ones of etcd's. A hasty one elects sooner, and
    does not sync its disk."""

    def __init__(self, cluster: Cluster, members: int = 1, *, authority: Optional[Authority] = None,
                 flags: Sequence[object] = (), host: str = "127.0.0.1",
                 is_hasty: bool = True) -> None:
        self.cluster = cluster
        first = len(list(cluster.directory.glob("etcd*")))
        self.members = [EtcdMember(cluster.directory / f"etcd{first + index}", authority, host)
                        for index in range(members)]
        self.urls = ",".join(member.url for member in self.members)
        self._root: Optional[dict[str, str]] = None
        if authority:
            certificate, key = authority.issue("etcd")
            flags = ["--cert-file", certificate, "--key-file", key, *flags]
        heartbeat_ms = 10 if members == 1 else 50
        if is_hasty:
            flags = ["--unsafe-no-fsync", "--heartbeat-interval", heartbeat_ms,
                     "--election-timeout", 10 * heartbeat_ms, *flags]
        peers = ",".join(f"{member.directory.name}={member.peer_url}" for member in self.members)
        for member in self.members:
            member.arguments = [
                "--name", member.directory.name, "--data-dir", member.data,
                "--listen-client-urls", member.url, "--advertise-client-urls", member.url,
                "--listen-peer-urls", member.peer_url, "--initial-cluster", peers,
                "--initial-advertise-peer-urls", member.peer_url, "--bcrypt-cost", 4,
                *flags]
            cluster.at_close(member.end)
        self.start()

    def start(self) -> None:
        """Starts the members that do not run, and waits until all serve."""
        for member in self.members:
            if not member.is_running:
                member.start()

        def serves(member: EtcdMember) -> bool:
            member.assert_started()
            with contextlib.suppress(EtcdError):
                return bool(self.call("kv/range", {"key": _encoded("any")}, member))
            return False
        wait_for(lambda: all(map(serves, self.members)), "etcd to serve", ELECTION_PATIENCE_S)

    def kill(self) -> None:
        for member in self.members:
            member.end()

    def wipe(self) -> None:
        """Starts anew at the same addresses, with nothing stored."""
        self.kill()
        for member in self.members:
            shutil.rmtree(member.data)
        self._root = None
        self.start()

    def leader(self) -> EtcdMember:
        def find() -> Optional[EtcdMember]:
            for member in self.members:
                with contextlib.suppress(EtcdError):
                    status = self.call("maintenance/status", {}, member)
                    if status.get("leader") == status["header"]["member_id"]:
                        return member
            return None
        return wait_for(find, "etcd to have a leader", ELECTION_PATIENCE_S)

    def call(self, path: str, body: dict[str, Any], member: Optional[EtcdMember] = None) -> Any:
        """At the first member that runs, unless one is named."""
        member = member or next(each for each in self.members if each.is_running)
        token = member.call("auth/authenticate", self._root)["token"] if self._root else ""
        return member.call(path, body, token)

    def get(self, key: str) -> Optional[str]:
        found = self.call("kv/range", {"key": _encoded(key)}).get("kvs")
        return base64.b64decode(found[0].get("value", "")).decode() if found else None

    def put(self, key: str, value: str) -> int:
        """Returns the revision."""
        reply = self.call("kv/put", {"key": _encoded(key), "value": _encoded(value)})
        return int(reply["header"]["revision"])

    def delete(self, key: str) -> None:
        self.call("kv/deleterange", {"key": _encoded(key)})

    def compact(self) -> None:
        """Drops the history of all changes so far."""
        self.call("kv/compaction", {"revision": self.put("compacted", ""), "physical": True})

    def record(self, shard: str = "main", prefix: str = "lapse") -> Any:
        return json.loads(self.get(f"{prefix}/shards/{shard}") or "null")

    def require_password(self, user: str, password: str, access: str = "READWRITE") -> None:
        """Turns authentication on, with a user who has that access to the keys under lapse/."""
        root = {"name": "root", "password": "root's"}
        for account in root, {"name": user, "password": password}:
            self.call("auth/user/add", account)
            self.call("auth/role/add", {"name": account["name"]})
            self.call("auth/user/grant", {"user": account["name"], "role": account["name"]})
        self.call("auth/role/grant", {"name": user, "perm": {
            "permType": access, "key": _encoded("lapse/"), "range_end": _encoded("lapse0")}})
        self.call("auth/enable", {})
        self._root = root

    def node(self, **directives: Any) -> Node:
        """A node under this coordinator. It may have no role yet."""
        directives.setdefault("coordinator", self.urls)
        return self.cluster.node(**directives)

    def group(self, count: int = 3, **directives: Any) -> list[Node]:
        """The primary of a shard, then its replicas, all in sync."""
        return wait_for_group(*(self.node(**directives) for _ in range(count)))


def wait_for_group(*nodes: Node) -> list[Node]:
    """Returns the nodes, the primary first, once just these are in sync and all of them know it."""
    states: list[dict[str, str]] = []

    def settled() -> Optional[list[Node]]:
        states[:] = [node.info("coordination") for node in nodes]
        by_name = {state.get("member_name"): node for state, node in zip(states, nodes)}
        primary = by_name.get(states[0].get("shard_primary"))
        views = {(state.get("shard_primary"), state.get("epoch"), state.get("in_sync"),
                  state.get("in_sync_members")) for state in states}
        if (primary is None or len(views) > 1 or states[0].get("in_sync") != "1" or
                states[0]["in_sync_member_count"] != str(len(nodes)) or
                states[nodes.index(primary)]["is_serving"] != "1"):
            return None
        return [primary, *(node for node in nodes if node is not primary)]
    try:
        return wait_for(settled, "the group to be in sync")
    except AssertionError as error:
        raise AssertionError(f"{error}: {states}") from None
