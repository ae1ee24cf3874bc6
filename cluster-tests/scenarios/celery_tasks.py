"""A Celery application whose broker is the service "cache" of the Sentinels in $BROKER."""

import os
from pathlib import Path

from celery import Celery  # type: ignore[import]

app = Celery(broker=os.environ["BROKER"])
app.conf.broker_transport_options = {"master_name": "cache"}


def touch(path: str) -> None:
    Path(path).touch()


app.task(touch, name="touch")
