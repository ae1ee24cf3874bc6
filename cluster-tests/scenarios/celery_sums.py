"""A Celery application whose broker and results are at $CACHE.

As a program it sends tasks: it prints "running", goes on until a line comes on its input, and
prints how many results were right.
"""

import os
import select
import sys

from celery import Celery  # type: ignore[import]

TASKS_AT_ONCE = 2

app = Celery(broker=os.environ["CACHE"], backend=os.environ["CACHE"])


def add(a: int, b: int) -> int:
    return a + b


task = app.task(add, name="add")

if __name__ == "__main__":
    count = 0
    while not select.select([sys.stdin], [], [], 0)[0]:
        results = [task.delay(count, extra) for extra in range(TASKS_AT_ONCE)]
        assert [each.get(timeout=20) for each in results] == [*range(count, count + TASKS_AT_ONCE)]
        if count == 0:
            print("running", flush=True)
        count += TASKS_AT_ONCE
    print(count)
