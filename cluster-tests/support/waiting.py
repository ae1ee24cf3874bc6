"""Waiting for a condition instead of for a time."""

import time
from typing import Callable, Optional, TypeVar

T = TypeVar("T")

# Only a failing test waits this long, so it can allow for sanitizers on a busy machine.
PATIENCE_S = 20.0
# Sentinel's elections may take several rounds.
ELECTION_PATIENCE_S = 60.0


def wait_for(condition: Callable[[], Optional[T]], what: str = "the condition",
             timeout_s: float = PATIENCE_S) -> T:
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + timeout_s
    pause_s = 0.001
    while True:
        result = condition()
        if result:
            return result
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout_s:g} s for {what}")
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, 0.025)
