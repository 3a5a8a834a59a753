"""A slow test that is renamed must not slip into the quick tier unnoticed."""

import re

from tests.conftest import SLOW


def test_every_line_of_slow_txt_names_a_file_or_a_test(pytestconfig):
    def exists(file, *names):
        path = pytestconfig.rootpath / file
        return path.is_file() and set(names) <= set(
            re.findall(r"(?:def|class) (\w+)", path.read_text("utf-8"))
        )

    stale = [entry for entry in SLOW if not exists(*entry.split("::"))]
    assert not stale, f"Correct or delete these lines of tests/slow.txt: {stale}"
