"""The part of reading a MATLAB file that runs in a child process.

The variables are written as an npz file: a matrix under its name, a struct's field as
"name.field", and the items of a cell array as "name/0", "name/1" and so on.
"""

import io
import math
from collections.abc import Iterator
from typing import Any, BinaryIO
from zipfile import ZipFile

import h5py
import numpy as np
from scipy.io import loadmat, whosmat
from scipy.sparse import csc_array, issparse

from mtlcore.base.errors import DataError
from mtlcore.base.limits import check_shapes


def write_variables(content: bytes, output: BinaryIO) -> None:
    if content[512:516] == b"\x89HDF":
        file, links = h5py.File(io.BytesIO(content)), dict[str, Any]()
        file.visititems_links(links.__setitem__)
        check_shapes(_shape(file, name, link) for name, link in links.items())
        variables = _from_hdf5(file)
    else:
        check_shapes(shape for _, shape, _ in whosmat(io.BytesIO(content)))
        variables = loadmat(io.BytesIO(content))
    named = (pair for pair in variables.items() if not pair[0].startswith("__"))
    arrays = dict(each for name, value in named for each in _flatten(name, value))
    check_shapes(array.shape for array in arrays.values())
    with ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array.toarray() if issparse(array) else array, allow_pickle=False)
    output.write(packed.getbuffer())


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if type(value) is np.ndarray and value.dtype.names and value.size == 1:
        value = {field: value[field].item() for field in value.dtype.names}
    if isinstance(value, dict):
        for field, item in value.items():
            yield from _flatten(f"{name}.{field}", item)
    elif isinstance(value, list) or getattr(value, "dtype", None) == np.dtype(object):
        items = value if isinstance(value, list) else value.ravel(order="F")
        yield from ((f"{name}/{place}", _matrix(item)) for place, item in enumerate(items))
    else:
        yield name, _matrix(value)


def _matrix(value: Any) -> Any:
    return value if hasattr(value, "dtype") and value.dtype.kind in "biufcU" else np.zeros(0)


def _shape(file: Any, name: str, link: Any) -> tuple[int, ...]:
    item = file[name] if isinstance(link, h5py.HardLink) else None
    if item is None or getattr(item, "external", None) or getattr(item, "is_virtual", False):
        raise DataError("The file links to other data, which is never opened. Save it as one file.")
    return getattr(item, "shape", ())


def _from_hdf5(item: Any) -> Any:
    """Version 7.3 is HDF5, with every matrix transposed."""
    if "MATLAB_sparse" in item.attrs:
        parts = (np.ravel(item.get(key, [])) for key in ("data", "ir", "jc"))
        shape = int(item.attrs["MATLAB_sparse"]), math.prod(item["jc"].shape) - 1
        return csc_array(tuple(parts), shape)
    if isinstance(item, h5py.Group):
        return {key: _from_hdf5(each) for key, each in item.items() if not key.startswith("#")}
    if h5py.check_ref_dtype(item.dtype):
        return [_from_hdf5(item.file[reference]) for reference in item[()].ravel()]
    if "MATLAB_empty" in item.attrs or "MATLAB_object_decode" in item.attrs:
        return None
    matrix = np.atleast_2d(item[()]).T
    if item.attrs.get("MATLAB_class") in (b"char", "char"):
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in matrix])
    return matrix
