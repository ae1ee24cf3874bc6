"""Asking a node's metrics-port."""

import contextlib
from http.client import HTTPConnection

from .waiting import PATIENCE_S


def fetch(port: int, path: str, method: str = "GET", host: str = "127.0.0.1") -> tuple[int, str]:
    """The status and the body."""
    with contextlib.closing(HTTPConnection(host, port, timeout=PATIENCE_S)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def scrape(port: int) -> dict[str, float]:
    """By series, without "lapse_"."""
    status, page = fetch(port, "/metrics")
    assert status == 200, page
    samples = [line.rpartition(" ") for line in page.splitlines() if not line.startswith("#")]
    figures = {series.removeprefix("lapse_"): float(value) for series, _, value in samples}
    assert len(figures) == len(samples), "a series comes twice"
    return figures
