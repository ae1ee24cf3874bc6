"""The page's server, asked as the page's scripts ask it."""

import json
import urllib.error
import urllib.request
from typing import Any, Optional

from support import wait_for


class Page:
    def __init__(self, url: str) -> None:
        self.url = url

    def request(self, path: str, body: Optional[bytes] = None, **headers: str) -> tuple[int, str]:
        request = urllib.request.Request(self.url + path, body,
                                         {"Content-Type": "application/json", **headers})
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as got:
                return got.status, got.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def state(self) -> Any:
        return json.loads(self.request("state")[1])

    def act(self, action: str, **body: object) -> Optional[str]:
        """Waits for the outcome, and returns the error if there is one."""
        status, answer = self.request(action, json.dumps(body).encode())
        if status != 202:
            return answer
        number = json.loads(answer)["order"]
        if number is None:
            return None
        error: Optional[str] = wait_for(lambda: [
            order for order in self.state()["status"]["orders"]
            if order["number"] == number and order["state"] in ("done", "refused")])[0].get("error")
        return error

    def spans(self, node: str) -> list[Any]:
        return [span for row in self.state()["watch"]["rows"] if row["node"] == node
                for span in row["spans"]]

    def verdicts(self, node: str) -> set[Optional[str]]:
        return {span["verdict"] for span in self.spans(node)}

    def wait_for_span(self, node: str, **wanted: object) -> Any:
        return wait_for(
            lambda: [span for span in self.spans(node) if wanted.items() <= span.items()],
            f"{wanted} on {node}")[-1]
