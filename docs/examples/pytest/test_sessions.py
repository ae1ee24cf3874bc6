import pytest
import redis


def test_a_session_ends_after_an_hour(lab):
    cache = redis.from_url(lab.url())
    cache.set("session:42", "alice", ex=3600)
    lab("advance", "59m")
    assert cache.get("session:42") == b"alice"
    lab("advance", "2m")
    assert cache.get("session:42") is None


def test_a_lost_reply_does_not_mean_a_lost_write(lab):
    cache = redis.from_url(lab.url(), client_name="checkout")
    lab("lose-reply", "client:checkout")
    with pytest.raises(redis.ConnectionError):
        cache.incr("orders")
    assert cache.get("orders") == b"1"


@pytest.mark.parametrize("lab_options", [["--set", "sync-replicas=1"]])
def test_a_session_survives_its_primary(lab):
    redis.from_url(lab.url()).set("session:42", "alice")
    lab("kill", "primary")
    assert redis.from_url(lab.url()).get("session:42") == b"alice"
