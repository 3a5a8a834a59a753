"""Text that is past a limit is refused from its start, without being loaded."""

import bz2
import gzip
import lzma
import tracemalloc

import pandas as pd
import pytest

from mtlcore import DataError, load_dataset, read_table
from mtlcore.base import limits
from mtlcore.data.new_rows import read_new_rows
from tests.readers.test_damage_and_limits import zipped

MB = 2**20
ARFF = b"@relation r\n@attribute a real\n@attribute b real\n@data\n"
# The file's start, what is then repeated, and the limit that it passes.
TEXTS = {
    "rows": (b"a,b\n", b"1,2\n", "rows"),
    "old Mac": (b"a,b\r", b"1,2\r", "rows"),
    "quoted": (b"a,b\n", b'"1","2"\n', "rows"),
    "short and quoted": (b"a,b\n" + b"1,2\n" * 300, b'"1"\n', "rows"),
    "spaces": (b"a b\n", b"1 2\n", "rows"),
    "UTF-16": ("a,b\n".encode("utf-16"), "1,2\n".encode("utf-16-le"), "rows"),
    "columns": (b"a,", b"1,", "columns"),
    "a late long row": (b"a,b\n" + b"1,2\n" * 300, b'"1",', "columns"),
    "cells": (b"", b"1," * 999 + b"1\n", "cells"),
    "ARFF rows": (ARFF, b"1,2\n", "rows"),
    "ARFF columns": (b"@relation r\n", b"@attribute a real\n", "columns"),
    "ARFF long row": (ARFF, b"1,", "columns"),
}
# A compressed file may consist of many streams, so one megabyte is packed once.
PACKERS = {
    "plain": lambda start, block, n: start + block * n,
    "gzip": lambda start, block, n: gzip.compress(start) + gzip.compress(block) * n,
    "bzip2": lambda start, block, n: bz2.compress(start) + bz2.compress(block) * n,
    "xz": lambda start, block, n: lzma.compress(start) + lzma.compress(block) * n,
    "zip": lambda start, block, n: zipped("a.csv", [start] + [block] * n),
}
SIZE_IN_MB = 150


@pytest.fixture
def large_file(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_ROWS", 100_000)
    monkeypatch.setattr(limits, "MOST_CELLS", 5_000_000)

    def write(case, packing):
        start, piece, _ = TEXTS[case]
        path.write_bytes(PACKERS[packing](start, piece * (MB // len(piece)), SIZE_IN_MB))
        return path

    path = tmp_path / "large"
    yield write
    path.unlink()


def peak_of_refusal(read, noun):
    tracemalloc.start()
    try:
        with pytest.raises(DataError, match=rf"has at least [\d,]+ {noun}, and the limit"):
            read()
        return tracemalloc.get_traced_memory()[1] / MB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("case", "packing"),
    [*((case, "gzip") for case in TEXTS), *(("rows", p) for p in PACKERS if p != "gzip")],
)
def test_the_text_is_never_held_whole(large_file, case, packing):
    path = large_file(case, packing)
    assert peak_of_refusal(lambda: read_table(path), TEXTS[case][2]) < SIZE_IN_MB * 2 / 3


def test_nor_is_that_of_new_rows_or_of_an_open_file(large_file):
    path = large_file("rows", "plain")
    dataset = load_dataset(pd.DataFrame({"a": [1, 2, 4], "b": [3, 5, 9]}), targets="b")
    assert peak_of_refusal(lambda: read_new_rows(dataset.schema, path), "rows") < SIZE_IN_MB / 2
    with path.open("rb") as file:
        assert peak_of_refusal(lambda: read_table(file), "rows") < SIZE_IN_MB / 2


@pytest.mark.parametrize(
    ("start", "row"),
    [(b"a,b\r\n", b"1,2\r\n"), (b"a,b\n", b'1,"x\ny\nz"\n'), (ARFF, b"% note\n\n1,2\n")],
)
def test_a_table_at_the_limit_is_read_and_one_row_more_is_not(monkeypatch, start, row):
    monkeypatch.setattr(limits, "MOST_ROWS", 50)
    assert len(read_table(start + row * 50)) == 50
    with pytest.raises(DataError, match="has 51 rows"):
        read_table(start + row * 51)
