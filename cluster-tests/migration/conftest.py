"""MORE_PEERS lists further servers to test with, with colons between them."""

import os
import shutil

import pytest

from support import Program

# The distribution's own Redis is the one that most people migrate from.
OTHERS = filter(None, [shutil.which("redis-server"), *os.environ.get("MORE_PEERS", "").split(":")])


@pytest.fixture(params=["redis", "valkey", *map(Program, OTHERS)],
                ids=lambda peer: peer if isinstance(peer, str) else "%d.%d" % peer.version)
def peer(request):
    if isinstance(request.param, str):
        return request.getfixturevalue(request.param)
    if request.param == request.getfixturevalue("redis"):
        pytest.skip("needs a second Redis: install micromamba")
    return request.param
