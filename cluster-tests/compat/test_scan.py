"""The cursors of the SCAN family. The table's own tests change it in mid-scan."""

import pytest

FILLS = {
    "SCAN": lambda n: ("SET", f"m{n}", 1),
    "SSCAN": lambda n: ("SADD", "k", f"m{n}"),
    "HSCAN": lambda n: ("HSET", "k", f"m{n}", "v" * 100),
    "ZSCAN": lambda n: ("ZADD", "k", 1, f"m{n}"),
}


@pytest.mark.parametrize("name", FILLS)
def test_cursors_are_about_as_large_as_the_table(node, name):
    head = [name] if name == "SCAN" else [name, "k"]
    for count in 13, 129, 5000:
        node.client.pipeline(map(FILLS[name], range(count)))
        cursors, found = [], []
        while cursors[-1:] != [0]:
            cursor, page = node.call(*head, cursors[-1] if cursors else 0)
            cursors.append(int(cursor))
            found += page[::2] if name in ("HSCAN", "ZSCAN") else page
        assert max(cursors) < 4 * count
        assert sorted(found) == sorted(b"m%d" % n for n in range(count))
    assert len(cursors) > 100
