"""Runs lapse-ctl, and fills nodes."""

import json
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any, Optional

from support import Node, run
from support.resp import Command

DONE, FAILED, USAGE, UNREACHABLE, UNHEALTHY, DECLINED, INTERRUPTED = 0, 1, 2, 3, 4, 5, 130


class Ctl:
    def __init__(self, path: Path) -> None:
        self.path = path

    def command(self, node: Optional[Node], *words: object) -> list[object]:
        """A busy machine must not make a node count as down."""
        return [self.path, "-t", "10", *(["-p", node.port] if node else []), *words]

    def text(self, node: Optional[Node], *words: object, code: int = DONE,
             environment: Optional[dict[str, str]] = None, **options: Any) -> CompletedProcess[str]:
        result = run(*self.command(node, *words),
                     environment={"REDISCLI_AUTH": None, **(environment or {})}, **options)
        assert result.returncode == code, result.stdout + result.stderr
        assert "Sanitizer" not in result.stderr, result.stderr
        return result

    def __call__(self, node: Optional[Node], *words: object, **options: Any) -> Any:
        result = self.text(node, "--json", *words, **options)
        report = json.loads(result.stdout)
        assert report["ok"] == (result.returncode == DONE)
        return report


def name(node: Node) -> str:
    return f"127.0.0.1:{node.port}"


def fill(node: Node, prefix: str, count: int = 200) -> None:
    """With every type, and deadlines."""
    commands: list[Command] = [
        ("SET", f"{prefix}:{n}", n * "v", "EX", 10000 + n) for n in range(count)]
    commands += [
        ("RPUSH", f"{prefix}:list", *range(300)), ("SADD", f"{prefix}:set", *range(600)),
        ("ZADD", f"{prefix}:zset", 1.5, "a"), ("HSET", f"{prefix}:hash", "a", 1, "b", 2),
        ("HEXPIRE", f"{prefix}:hash", 10000, "FIELDS", 1, "a"),
        ("XADD", f"{prefix}:stream", "1-1", "a", 1),
        ("XGROUP", "CREATE", f"{prefix}:stream", "group", 0),
    ]
    for command in commands:
        node.call(*command)
