import gzip
import io
import pickle
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse

from mtlcore.base import limits
from mtlcore.base.errors import DataError
from mtlcore.io.reading import read_file
from tests.readers.writers import hdf5_matlab, matlab5, matlab73, read, workbook, written

ROWS = [["a", "b"], *([i + 0.5, f"w{i}"] for i in range(30))]
FRAME = pd.DataFrame(ROWS[1:], columns=ROWS[0])
X = np.arange(60.0).reshape(30, 2)
BINARY = {
    **{kind: lambda kind=kind: workbook(kind, s=ROWS) for kind in ("xlsx", "xls", "ods")},
    "parquet": lambda: written(FRAME.to_parquet),
    "npz": lambda: written(np.savez, X=X, y=X[:, 0]),
    "mat": lambda: matlab5(X=[X], Y=[X[:, 0]]),
    "mat73": lambda: matlab73(X=[X], Y=[X[:, 0]]),
    "gzip": lambda: gzip.compress(written(FRAME.to_csv)),
}
TEXT = {
    "csv": lambda: written(FRAME.to_csv),
    "arff": lambda: b"@relation r\n@attribute a real\n@attribute b {x}\n@data\n1,x\n{0 2}\n",
}


@pytest.mark.parametrize("kind", BINARY)
def test_a_cut_off_file_is_refused(kind):
    content = BINARY[kind]()
    with pytest.raises(DataError, match=r"damaged|has no|holds no"):
        read(content[: len(content) * 2 // 5])


@pytest.mark.parametrize("kind", BINARY | TEXT)
def test_changed_bytes_give_a_table_or_one_line(kind):
    content = np.frombuffer((BINARY | TEXT)[kind](), np.uint8)
    random = np.random.default_rng(0)
    for _ in range(3 if kind.startswith(("mat", "xls", "ods")) else 40):
        changed = content.copy()
        changed[random.integers(len(content), size=4)] = random.integers(256, size=4)
        try:
            assert read(changed.tobytes()).table.size > 0
        except DataError as error:
            assert "\n" not in str(error)


def test_nothing_is_unpickled(tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    for content in (pickle.dumps(Marker()), written(np.savez, X=np.array([Marker()]), y=[1])):
        with pytest.raises(DataError, match="never loaded"):
            read(content)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_hdf5_cannot_reach_another_file(way, tmp_path):
    other = str(tmp_path / "other.h5")
    with h5py.File(other, "w") as file:
        file["X"] = X

    def fill(file):
        if way == "link":
            file["X"] = h5py.ExternalLink(other, "X")
        elif way == "storage":
            file.create_dataset("X", (2, 2), "u1", external=[(other, 0, 4)])
        else:
            layout = h5py.VirtualLayout(X.shape, float)
            layout[:] = h5py.VirtualSource(other, "X", X.shape)
            file.create_virtual_dataset("X", layout)

    with pytest.raises(DataError, match="links to other data"):
        read(hdf5_matlab(fill))


def far_cell():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["CA1000000"] = 1
    return written(book.save)


def declared_npy():
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 5000)}
    return written(np.lib.format.write_array_header_1_0, header)


def zipped(name, blocks):
    file = io.BytesIO()
    archive = zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open(name, "w") as member:
        member.writelines(blocks)
    return file.getvalue()


def repeated_text():
    column = pa.DictionaryArray.from_arrays(np.zeros(10**5, np.int32), ["a" * 10**5])
    return written(lambda file: pq.write_table(pa.table({"a": column}), file, store_schema=False))


TOO_LARGE = {
    "rows": lambda: b"a,b\n" + b"1,2\n" * (limits.MOST_ROWS + 1),
    "columns": lambda: b"1," * limits.MOST_COLUMNS + b"1\n",
    "gzip": lambda: gzip.compress(b"1" * 2**20) * (limits.MOST_BYTES // 2**20 + 1),
    "zip": lambda: zipped("a.csv", [b"1" * 2**20] * (limits.MOST_BYTES // 2**20 + 1)),
    "far cell": far_cell,
    "sparse arff": lambda: b"@attribute a real\n" * 5000 + b"@data\n" + b"{}\n" * 30_000,
    "npz": lambda: zipped("X.npy", [declared_npy()]),
    "parquet rows": lambda: written(pd.DataFrame({"a": np.zeros(2_000_001, bool)}).to_parquet),
    "parquet text": repeated_text,
    "sparse mat": lambda: matlab5(X=scipy.sparse.csc_array((10**6, 5000))),
    "sparse cell": lambda: matlab5(X=[scipy.sparse.csc_array((10**6, 5000))]),
    "mat73": lambda: hdf5_matlab(lambda f: f.create_dataset("X", (5000, 10**6), "f8", chunks=True)),
}


@pytest.mark.parametrize("case", TOO_LARGE)
def test_a_small_file_cannot_expand_past_the_limits(case):
    with pytest.raises(DataError, match="the limit"):
        read(TOO_LARGE[case]())


def test_a_large_file_is_refused_by_its_size(tmp_path):
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(limits.MOST_BYTES + 1)
    with pytest.raises(DataError, match="limit of 1,000 MB"):
        read_file(tmp_path / "large.csv")
