"""Thousands of clients, watchers, groups, channels or databases, each at two sizes."""

import functools
from dataclasses import dataclass
from typing import Callable, Iterable, Iterator, Sequence

from support import Authority, Connection, encode, free_port, wait_for
from support.resp import Command

from ..driver.server import Server
from ..driver.settings import Product
from .meter import Finding, all_confirmed, await_rest, cost_us, exchange, requests_of, servers_of

Work = Callable[[], object]
Crowd = Callable[[Server, int], Work]


@dataclass(frozen=True)
class Case:
    """`crowd` sets the scene for so many, and returns the work to measure."""
    crowd: Crowd
    count: int
    config: tuple[str, ...] = ()


CASES: dict[str, Case] = {}


def case(count: int, *config: str) -> Callable[[Crowd], Crowd]:
    def register(crowd: Crowd) -> Crowd:
        CASES[crowd.__name__.replace("_", " ")] = Case(crowd, count, config)
        return crowd
    return register


def _sending(server: Server, commands: Iterable[Command]) -> Work:
    return functools.partial(exchange, server.client, requests_of(commands))


def _clients(server: Server, count: int, command: Callable[[int], Command],
             protocol: int = 2) -> list[Connection]:
    """Each has sent its command, and has the start of a reply."""
    clients = [server.connect(protocol) for _ in range(count)]
    for number, client in enumerate(clients):
        client.call(*command(number))
    return clients


def _blocked(server: Server, count: int, command: Callable[[int], Command]) -> list[int]:
    ids = []
    for number in range(count):
        client = server.connect()
        ids.append(client.call("CLIENT", "ID"))
        client.send(*command(number))
    wait_for(lambda: server.number("clients", "blocked_clients") == count)
    return ids


def _leaving(server: Server, clients: Sequence[Connection]) -> Work:
    def leave() -> None:
        for client in clients:
            client.close()
        wait_for(lambda: server.number("clients", "connected_clients") == 1)
    return leave


def _names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(count)]


@case(500)
def subscribing_to_shared_channels(server: Server, count: int) -> Work:
    clients = [server.connect(3) for _ in range(count)]
    request = encode("SUBSCRIBE", *_names("channel", count))
    return lambda: [exchange(client, request) for client in clients]


@case(500)
def leaving_shared_channels(server: Server, count: int) -> Work:
    clients = [server.connect(3) for _ in range(count)]
    for client in clients:
        exchange(client, encode("SUBSCRIBE", *_names("channel", count)))
    return _leaving(server, clients)


@case(2000)
def publishing_among_patterns(server: Server, count: int) -> Work:
    exchange(server.connect(3), encode("PSUBSCRIBE", *(f"{each}*" for each in _names("p", count))))
    return _sending(server, [("PUBLISH", "channel", "message")] * 500)


@case(2000)
def publishing_to_subscribers(server: Server, count: int) -> Work:
    _clients(server, count, lambda _: ("SUBSCRIBE", "channel"))
    return _sending(server, [("PUBLISH", "channel", "message")] * 50)


@case(50_000)
def one_client_in_many_channels(server: Server, count: int) -> Work:
    client = server.connect(3)
    names = _names("channel", count)
    return functools.partial(exchange, client, requests_of(
        [*(("SUBSCRIBE", name) for name in names), ("PUBSUB", "NUMSUB", *names),
         *(("UNSUBSCRIBE", name) for name in names)]))


@case(3000)
def writing_a_watched_key(server: Server, count: int) -> Work:
    _clients(server, count, lambda _: ("WATCH", "key"))
    return _sending(server, [("INCR", "key")] * 20_000)


@case(400)
def watching_shared_keys(server: Server, count: int) -> Work:
    clients = [server.connect() for _ in range(count)]
    request = encode("WATCH", *_names("key", count))
    return lambda: [exchange(client, request) for client in clients]


@case(20_000)
def flushing_among_watched_keys(server: Server, count: int) -> Work:
    server.connect().call("WATCH", *_names("key", count))
    return _sending(server, [("SELECT", 1), *[("FLUSHDB", "SYNC")] * 200])


@case(4000)
def unblocking_clients_by_id(server: Server, count: int) -> Work:
    ids = _blocked(server, count, lambda number: ("BLPOP", f"key{number}", 0))
    return _sending(server, [("CLIENT", "UNBLOCK", each) for each in reversed(ids)])


@case(4000)
def killing_clients_by_id(server: Server, count: int) -> Work:
    ids = [server.connect().call("CLIENT", "ID") for _ in range(count)]
    return _sending(server, [("CLIENT", "KILL", "ID", each) for each in reversed(ids)])


@case(4000)
def serving_clients_blocked_on_one_list(server: Server, count: int) -> Work:
    _blocked(server, count, lambda number: ("BLPOP", "key", 1000 + number % 97))
    return _sending(server, [("RPUSH", "key", "item")] * count)


@case(2000)
def serving_one_of_many_blocked_consumers(server: Server, count: int) -> Work:
    server.call("XGROUP", "CREATE", "key", "group", "$", "MKSTREAM")
    _blocked(server, count, lambda number: ("XREADGROUP", "GROUP", "group", number, "BLOCK", 0,
                                            "STREAMS", "key", ">"))
    return _sending(server, [("XADD", "key", "*", "field", "value")] * 200)


@case(400)
def blocking_on_shared_keys(server: Server, count: int) -> Work:
    return lambda: _blocked(server, count, lambda _: ("BLPOP", *_names("key", count), 0))


@case(4000)
def single_requests_among_idle_clients(server: Server, count: int) -> Work:
    _clients(server, count, lambda _: ("PING",))
    return lambda: [server.call("GET", "key") for _ in range(1000)]


@case(4000)
def listing_clients_and_info(server: Server, count: int) -> Work:
    _clients(server, count, lambda _: ("PING",))
    return _sending(server, [("CLIENT", "LIST"), *[("INFO",)] * 200])


@case(1000)
def invalidating_for_tracking_clients(server: Server, count: int) -> Work:
    names = _names("key", 200)
    for client in _clients(server, count, lambda _: ("CLIENT", "TRACKING", "ON"), 3):
        exchange(client, encode("MGET", *names))
    return _sending(server, [("SET", name, 1) for name in names])


@case(1000)
def writing_among_tracked_prefixes(server: Server, count: int) -> Work:
    _clients(server, count, lambda n: ("CLIENT", "TRACKING", "ON", "BCAST", "PREFIX", f"p{n}:"), 3)
    return lambda: [server.call("SET", "key", 1) for _ in range(1000)]


@case(50_000)
def creating_and_destroying_groups(server: Server, count: int) -> Work:
    names = [f"group{number * 7919 % count}" for number in range(count)]
    return _sending(server, [*(("XGROUP", "CREATE", "key", each, 0, "MKSTREAM") for each in names),
                             *(("XGROUP", "DESTROY", "key", each) for each in names)])


@case(50_000)
def creating_and_deleting_consumers(server: Server, count: int) -> Work:
    server.call("XGROUP", "CREATE", "key", "group", 0, "MKSTREAM")
    names = [f"consumer{number * 7919 % count}" for number in range(count)]
    return _sending(server, [("XGROUP", verb, "key", "group", each)
                             for verb in ("CREATECONSUMER", "DELCONSUMER") for each in names])


@case(5000)
def trimming_a_stream_with_many_groups(server: Server, count: int) -> Work:
    _sending(server, [("XGROUP", "CREATE", "key", each, 0, "MKSTREAM")
                      for each in _names("group", count)])()
    return _sending(server, [("XADD", "key", "MAXLEN", 10, "*", "field", "value")] * 5000)


def _fill_databases(server: Server, count: int) -> None:
    exchange(server.client, b"".join(encode("SELECT", number) + encode("SET", "key", 1, "EX", 3600)
                                     for number in reversed(range(count))))


@case(60_000, "databases 65536")
def single_requests_among_databases(server: Server, count: int) -> Work:
    _fill_databases(server, count)
    return lambda: [server.call("GET", "key") for _ in range(1000)]


@case(60_000, "databases 65536")
def flushing_all_databases(server: Server, count: int) -> Work:
    _fill_databases(server, count)
    return lambda: (server.call("FLUSHALL", "SYNC"), await_rest(server))


@case(10_000)
def creating_users(server: Server, count: int) -> Work:
    return _sending(server, [("ACL", "SETUSER", each, "on", "~*") for each in _names("u", count)])


@case(10_000)
def adding_key_patterns_to_a_user(server: Server, count: int) -> Work:
    return _sending(server, [("ACL", "SETUSER", "user", *_names("~pattern", count))])


@case(10_000)
def loading_scripts(server: Server, count: int) -> Work:
    return _sending(server, [("EVAL", f"return {number}", 0) for number in range(count)])


@case(200_000)
def one_long_transaction(server: Server, count: int) -> Work:
    return _sending(server, [("MULTI",), *(("SET", each, 1) for each in _names("key", count)),
                             ("EXEC",)])


@case(1_000_000)
def a_pipeline_of_large_replies(server: Server, count: int) -> Work:
    server.call("SET", "key", b"x" * count)
    return _sending(server, [("GET", "key")] * (60_000_000 // count))


@case(8000)
def a_long_pipeline_of_large_replies(server: Server, count: int) -> Work:
    server.call("SET", "key", b"x" * 30_000)
    return _sending(server, [("GET", "key")] * count)


@case(500_000)
def large_replies_over_TLS(server: Server, count: int) -> Work:
    authority, port = Authority(server.directory), free_port()
    certificate, key = authority.issue("node")
    server.call("CONFIG", "SET", "tls-cert-file", str(certificate), "tls-key-file", str(key),
                "tls-auth-clients", "no", "tls-port", port)
    server.call("SET", "key", b"x" * count)

    def read() -> None:
        with Connection(port, tls=authority.client_context(None)) as client:
            for _ in range(200):
                client.call("GET", "key")
    return read


@case(50_000_000)
def appending_to_a_large_string(server: Server, count: int) -> Work:
    return _sending(server, [("APPEND", "key", b"x" * 4096)] * (count // 4096))


def _measure(products: Sequence[Product], core: int, title: str, count: int) -> list[Finding]:
    with servers_of(products, core, "maxclients 20000", *CASES[title].config) as servers:
        figures = {}
        for name, server in servers.items():
            work = CASES[title].crowd(server, count)
            # A server may write to the other clients only after it has answered this one.
            figures[name] = cost_us(server, lambda: (work(), server.call("PING")))
            server.end()
    return [Finding(title, f"{title}: {count}", "us", figures)]


def survey(products: Sequence[Product], core: int, title: str, scale: float) -> Iterator[Finding]:
    for share in 0.25, 1:
        count = max(10, round(CASES[title].count * share * min(scale, 1)))
        yield from all_confirmed(functools.partial(_measure, products, core, title, count))
