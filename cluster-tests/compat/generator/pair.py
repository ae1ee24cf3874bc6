"""Runs the same commands on lapse and on Redis, and stops at the first difference."""

import functools
import time
from typing import Any, Iterable, NoReturn, Sequence

from support import Node, Record, dump, encode
from support.dump import describe_difference
from support.resp import Argument, to_bytes

from . import versions
from .family import Step
from .grammar import Command
from .shapes import Clock, agree, mark_deadline


class Mismatch(Exception):
    def __init__(self, command: Command, detail: str) -> None:
        super().__init__(detail)
        self.command = command


class Pair:
    def __init__(self, lapse: Node, redis: Node, protocol: int, with_events: bool) -> None:
        self.nodes = self.dumped = lapse, redis
        self.versions = frozenset(node.program.version for node in self.nodes
                                  if not node.program.is_lapse)
        self.protocol = protocol
        self.with_events = with_events
        self.history: list[Command] = []
        # The longest that has passed between one server's run of a command and the other's.
        self.skew_ms = 0.0

    def reset(self) -> None:
        for node in self.nodes:
            node.close_connections()
            node.call("FLUSHALL")
            node.attempt("SCRIPT", "FLUSH")
            node.attempt("FUNCTION", "FLUSH")
        self.clients = [node.connect(self.protocol) for node in self.nodes]
        self.listeners = [node.connect() for node in self.nodes if self.with_events]
        for listener in self.listeners:
            listener.call("PSUBSCRIBE", "__key*")
        self.history.clear()
        self.skew_ms = 0.0

    def run(self, steps: Iterable[Step], pipeline_depth: int = 1) -> None:
        batch: list[Step] = []
        for step in steps:
            if step.procedure:
                self._run_batch(batch)
                step.procedure(self, step.command)
                self.check_events(step.command)
                continue
            batch.append(step)
            if len(batch) >= pipeline_depth or step.pause_after_s or self.with_events:
                self._run_batch(batch)
                if step.pause_after_s:
                    time.sleep(step.pause_after_s)
        self._run_batch(batch)

    def call(self, *command: Argument) -> list[Any]:
        """The replies of lapse and of Redis, unchecked."""
        return [replies[0] for replies in self._exchange([list(map(to_bytes, command))])]

    def check(self, command: Command, actual: Any, expected: Any, what: str = "the reply") -> None:
        equal = functools.partial(agree, skew_ms=self.skew_ms)
        if equal(actual, expected):
            return
        common = [versions.common_part(self.versions, command, part) for part in (actual, expected)]
        if not equal(*common):
            self.fail(command, f"{what} differs\n  lapse: {actual!r:.600}\n"
                      f"  redis: {expected!r:.600}\n"
                      f"  at: {describe_difference(common[0], common[1], equal)}")

    def fail(self, command: Command, detail: str) -> NoReturn:
        raise Mismatch(command, detail)

    def take_events(self) -> list[list[Any]]:
        taken = []
        for listener in self.listeners:
            listener.send("PING")
            taken.append([message[2:] for message in iter(listener.read, [b"pong", b""])])
        return taken

    def check_events(self, command: Command) -> None:
        if self.with_events:
            actual, expected = self.take_events()
            self.check(command, actual, expected, "the list of keyspace events")

    def check_data(self) -> None:
        actual, expected = map(dump, self.dumped)
        for place in sorted(actual.keys() | expected.keys()):
            self.check([b"(data)", place[1]], self._marked(actual.get(place)),
                       self._marked(expected.get(place)), f"the content in database {place[0]}")

    def _marked(self, record: Record | None) -> Any:
        if record is None:
            return None
        value = record.value
        if record.type == "hash":
            value = {name: (text, mark_deadline(ms)) for name, (text, ms) in value.items()}
        elif record.type == "stream":
            for group in value[b"groups"]:
                for owner in group, *group[b"consumers"]:
                    for entry in owner[b"pending"]:
                        entry[-2] = Clock(entry[-2])
        return Record(record.type, value, mark_deadline(record.deadline_ms))

    def _run_batch(self, batch: list[Step]) -> None:
        if not batch:
            return
        earlier = len(self.history)
        replies = self._exchange([step.command for step in batch])
        for done, (step, actual, expected) in enumerate(zip(batch, *replies), 1):
            try:
                self.check(step.command, step.shaped(actual), step.shaped(expected))
            except Mismatch:
                del self.history[earlier + done:]
                raise
        self.check_events(batch[-1].command)
        batch.clear()

    def _exchange(self, commands: Sequence[Command]) -> list[list[Any]]:
        self.history += commands
        request = b"".join(encode(*command) for command in commands)
        started = time.monotonic()
        for client in self.clients:
            client.socket.sendall(request)
        replies = [[client.read() for _ in commands] for client in self.clients]
        self.skew_ms = max(self.skew_ms, (time.monotonic() - started) * 1000)
        return replies
