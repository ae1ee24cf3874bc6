import os

import pytest

from .machines import three_machines


@pytest.fixture
def machines(cluster):
    if os.geteuid() != 0:
        pytest.skip("needs root, for network namespaces")
    with three_machines(cluster) as started:
        yield started
