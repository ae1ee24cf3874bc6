import pytest

from .ctl import Ctl


@pytest.fixture
def ctl(build):
    return Ctl(build / "lapse-ctl")
