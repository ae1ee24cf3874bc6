"""Asking stock Sentinels about the one service that they watch."""

from typing import Any, Callable, Sequence, Union

from support import Cluster, ELECTION_PATIENCE_S, Error, Node, Program, Relay, as_dict, wait_for

Ask = Callable[..., Any]


def wait_until_acquainted(sentinels: Sequence[Ask], service: str) -> None:
    """Until each knows the others and both replicas, and could promote either."""
    def is_ready(ask: Ask) -> bool:
        replicas = map(as_dict, ask("SENTINEL", "REPLICAS", service))
        links = [(replica[b"flags"], replica[b"master-link-status"]) for replica in replicas]
        return (links == [(b"slave", b"ok")] * 2 and
                len(ask("SENTINEL", "SENTINELS", service)) == len(sentinels) - 1)

    wait_for(lambda: all(map(is_ready, sentinels)), "the Sentinels to find everyone",
             ELECTION_PATIENCE_S)


def wait_for_successor(sentinels: Sequence[Ask], service: str,
                       former: tuple[str, int]) -> tuple[str, int]:
    """The new primary's address, once they all name it."""
    def agreed() -> Any:
        replies = [ask("SENTINEL", "GET-MASTER-ADDR-BY-NAME", service) for ask in sentinels]
        addresses = {(host.decode(), int(port)) for host, port in replies}
        return len(addresses) == 1 and former not in addresses and addresses.pop()

    address: tuple[str, int] = wait_for(agreed, "a new primary", ELECTION_PATIENCE_S)
    return address


def order_failover(ask: Ask, service: str, *options: str) -> None:
    wait_for(lambda: not isinstance(ask("SENTINEL", "FAILOVER", service, *options), Error),
             "Sentinel to accept the failover")


def start_sentinels(cluster: Cluster, redis: Program, primary: Union[Node, Relay], count: int,
                    *settings: str) -> list[Node]:
    """They watch the service "cache", and ask its nodes for INFO every 100 ms, not every 10 s."""
    sentinels = []
    for number in range(count):
        config = cluster.directory / f"sentinel{number}.conf"
        config.write_text(f"sentinel monitor cache 127.0.0.1 {primary.port} {count // 2 + 1}\n" +
                          "".join(f"sentinel {setting}\n" for setting in settings))
        sentinels.append(cluster.node(redis, config=config, sentinel=()))
        sentinels[-1].call("SENTINEL", "DEBUG", "INFO-PERIOD", 100, "PUBLISH-PERIOD", 200)
    return sentinels
