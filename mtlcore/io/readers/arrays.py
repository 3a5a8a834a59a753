"""NumPy and MATLAB files, whose named arrays become one table."""

import io
import math
import zipfile
from collections.abc import Callable
from functools import partial
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd

from mtlcore.base.errors import DataError, quote_names
from mtlcore.base.limits import MOST_EXPANDED_BYTES, check_expansion, check_shapes, check_size
from mtlcore.io.cells import show, to_cells
from mtlcore.io.readers.child_process import run_isolated
from mtlcore.io.readers.frames import series_column
from mtlcore.io.table import Column, ReadOptions, RoleHints, Source

Variables = dict[str, Any]
"""Arrays by name; a cell array is a list of them."""


class Layout(NamedTuple):
    columns: list[Column]
    description: str
    used: tuple[str, ...]
    hints: RoleHints = RoleHints()


def read_arrays(content: bytes, options: ReadOptions, kind: str) -> Source:
    """`kind` is npy, npz or MATLAB."""
    if kind == "MATLAB":
        too_large = "The MATLAB file is damaged, or expands past the limit. Save it again."
        memory = len(content) + 3 * MOST_EXPANDED_BYTES
        kind += " 7.3" * (content[512:516] == b"\x89HDF")
        content = run_isolated("matlab_job.write_variables", content, (), memory, too_large)
    members: dict[str, Callable[[], IO[bytes]]] = {"array": partial(io.BytesIO, content)}
    if kind != "npy":
        zipped = zipfile.ZipFile(io.BytesIO(content))
        members = {n.removesuffix(".npy"): partial(zipped.open, n) for n in zipped.namelist()}
    pickled = [name for name, opener in members.items() if _check_header(opener).hasobject]
    variables: Variables = {}
    for name, opener in members.items():
        if name not in pickled:
            array = np.lib.format.read_array(opener(), allow_pickle=False)
            if "/" in name:
                variables.setdefault(name.partition("/")[0], []).append(array)
            else:
                variables[name] = array
    refusal = f"Arrays of Python objects are never loaded: {quote_names(pickled)}."
    if pickled and (not variables or {"x", "y"} & {name.lower() for name in pickled}):
        raise DataError(f"{refusal} Save them as numbers or text.")
    notes = [refusal] if pickled else []
    choices = tuple(name for name, value in variables.items() if _is_table(value))
    layout = _arrange(variables, choices, options.sheet, notes)
    if unused := [name for name in variables if name not in layout.used]:
        notes.append(f"Left out the arrays {quote_names(unused)}.")
    details = {"format": kind, "layout": layout.description}
    return Source(layout.columns, details, notes, layout.hints, choices)


def _check_header(opener: Callable[[], IO[bytes]]) -> np.dtype[Any]:
    """Refuse an array by the shape that it declares, and return its type."""
    file = opener()
    if np.lib.format.read_magic(file) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    check_shapes([(*shape, len(dtype.names or "x"))])
    check_expansion(math.prod(shape) * dtype.itemsize)
    return dtype


def _arrange(
    variables: Variables, choices: tuple[str, ...], chosen: str | None, notes: list[str]
) -> Layout:
    """Use the chosen array, or else a known layout, or else the only matrix."""
    remedy = f"Set the option 'sheet' to one of {quote_names(choices)}."
    if chosen is None:
        if layout := _known_layout(variables, notes):
            return layout
        matrices = [name for name in choices if np.squeeze(variables[name]).ndim == 2] or choices
        if len(matrices) > 1:
            raise DataError(f"The file holds several arrays, and no X and Y. {remedy}")
        chosen = matrices[0] if matrices else None
    if not choices:
        raise DataError(
            "The file holds no matrix. Save the features as X and the targets as Y; "
            "write a MATLAB table to CSV with writetable."
        )
    if chosen not in choices:
        raise DataError(f"The file has no matrix {show(chosen)}. {remedy}")
    array = variables[chosen]
    if array.dtype.names:
        columns = [_column(name, array[name].ravel(), notes) for name in array.dtype.names]
    else:
        matrix = _upright(array)
        columns = _columns(matrix, _numbered("column ", matrix), notes)
    return Layout(columns, f"the array {show(chosen)}", (chosen,))


def _known_layout(variables: Variables, notes: list[str]) -> Layout | None:
    # Case is free, and the arrays may be the fields of a struct.
    names = {name.rpartition(".")[2].lower(): name for name in variables}
    if len(names) < len(variables):
        names = {name.lower(): name for name in sorted(variables, reverse=True)}
    found = {key: variables[name] for key, name in names.items()}
    if {"feat", "class_labels", "relative_ordering"} <= found.keys():
        layout = _relative_attributes(found, notes)
    elif not {"x", "y"} <= found.keys():
        return None
    elif isinstance(found["x"], list) and isinstance(found["y"], list):
        layout = _cell_arrays(found["x"], found["y"], notes)
    elif not _is_table(found["x"]) or not _is_table(found["y"]):
        raise DataError("X and Y must both be matrices, or both cell arrays with one cell a task.")
    elif "task_indexes" in found:
        layout = _task_starts(found["x"], found["y"], found["task_indexes"], notes)
    else:
        layout = _features_and_targets(found["x"], found["y"], notes)
    return layout._replace(used=tuple(names[key] for key in layout.used if key in names))


def _is_table(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim in (1, 2) and value.size > 0


def _upright(array: Any) -> Any:
    """A vector becomes one column."""
    return array.reshape(-1, 1) if array.ndim < 2 or len(array) == 1 else array


def _with_rows(matrix: Any, n_rows: int, name: str, notes: list[str]) -> Any:
    matrix = matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or n_rows not in matrix.shape:
        shape = " × ".join(map(str, matrix.shape))
        raise DataError(f"{name} is {shape}, which does not fit the {n_rows:,} rows of labels.")
    if len(matrix) == n_rows:
        return matrix
    if not notes or "transposed" not in notes[-1]:
        notes.append(f"{name} has one column a row of data, and was transposed.")
    return matrix.T


def _numbered(stem: str, matrix: Any) -> list[str]:
    return [f"{stem}{place + 1}" for place in range(matrix.shape[1])]


def _column(name: str, values: Any, notes: list[str]) -> Column:
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    # Small integers are only a way to store numbers, and logical matrices hold indicators.
    if values.dtype.kind == "f" and values.dtype.itemsize < 8:
        return Column(name, values.astype(float), given=values, precision=values.dtype)
    if values.dtype.kind in "bf" or (values.dtype.kind in "iu" and values.dtype.itemsize < 8):
        return Column(name, values.astype(float))
    return series_column(name, pd.Series(values), notes)


def _columns(matrix: Any, names: list[str], notes: list[str]) -> list[Column]:
    check_size(*matrix.shape)
    return [_column(name, values, notes) for name, values in zip(names, matrix.T, strict=True)]


def _features_and_targets(X: Any, Y: Any, notes: list[str]) -> Layout:
    Y = _upright(Y) if len(X) > 1 else np.atleast_2d(Y)
    if len(Y) not in X.shape and Y.shape[1] in X.shape:
        Y = _with_rows(Y, Y.shape[1], "Y", notes)
    elif X.ndim == 2 and len(Y) != len(X) and Y.shape[1] == X.shape[1] != len(Y):
        Y = Y.T
    X = _with_rows(X, len(Y), "X", notes)
    targets = _numbered("y", Y) if Y.shape[1] > 1 else ["y"]
    columns = _columns(X, _numbered("x", X), notes) + _columns(Y, targets, notes)
    return Layout(columns, "features X and targets Y", ("x", "y"), RoleHints(tuple(targets)))


def _grouped(X: Any, y: Any, sizes: Any, description: str, notes: list[str]) -> Layout:
    tasks = np.repeat(np.arange(1.0, len(sizes) + 1), sizes)
    columns = _columns(X, _numbered("x", X), notes)
    columns += [_column("y", y, notes), Column("task", tasks)]
    return Layout(columns, description, ("x", "y", "task_indexes"), RoleHints(("y",), "task"))


def _cell_arrays(Xs: list[Any], ys: list[Any], notes: list[str]) -> Layout:
    if len(Xs) != len(ys):
        raise DataError(f"X has {len(Xs)} cells and Y has {len(ys)}. Each needs one cell a task.")
    blocks = []
    for task, (X, y) in enumerate(zip(Xs, ys, strict=True), 1):
        if y.size not in (0, max(y.shape, default=1)):
            raise DataError(f"Cell {task} of Y is a matrix. It must hold one label a row.")
        if X.size or y.size:
            blocks.append(_with_rows(X, y.size, f"Cell {task} of X", notes))
    if len({block.shape[1] for block in blocks}) != 1:
        raise DataError("The cells of X must all have the same number of features.")
    sizes = [y.size for y in ys]
    labels = np.concatenate([y.ravel() for y in ys])
    return _grouped(np.concatenate(blocks), labels, sizes, "cell arrays, one cell a task", notes)


def _task_starts(X: Any, y: Any, starts: Any, notes: list[str]) -> Layout:
    starts = np.ravel(starts).astype(float)
    sizes = np.diff(np.append(starts, y.size + 1))
    if len(starts) == 0 or starts[0] != 1 or not np.all((sizes >= 0) & (sizes == sizes.round())):
        raise DataError("task_indexes must hold each task's first row, rising from 1.")
    X = _with_rows(X, y.size, "x", notes)
    return _grouped(X, y.ravel(), sizes.astype(int), "tasks that start at task_indexes", notes)


def _texts(value: Any, length: int) -> list[str] | None:
    """The texts of a cell array or a char matrix, if there are as many as needed."""
    items = value if isinstance(value, list) else np.ravel([] if value is None else value)
    texts = ["".join(map(str, np.ravel(item))).strip() for item in items]
    return texts if len(texts) == length else None


def _relative_attributes(found: Variables, notes: list[str]) -> Layout:
    ordering = np.atleast_2d(found["relative_ordering"]).astype(float)
    labels = np.ravel(found["class_labels"]).astype(float)
    n_attributes, n_classes = ordering.shape
    if not np.isin(labels, np.arange(1, n_classes + 1)).all():
        raise DataError(f"class_labels must run from 1 to {n_classes}, as relative_ordering does.")
    classes = labels.astype(int) - 1
    X = _with_rows(found["feat"], len(classes), "feat", notes)
    check_size(len(X), X.shape[1] + n_attributes)
    class_names = _texts(found.get("class_names"), n_classes) or _numbered("", ordering)
    identifiers = [Column("class", to_cells(class_names).take(classes))]
    if images := _texts(found.get("im_names"), len(classes)):
        identifiers.insert(0, Column("image", to_cells(images)))
    features = _columns(X, _numbered("x", X), notes)
    taken = {"", *(column.name for column in identifiers + features)}
    targets = _texts(found.get("attribute_names"), n_attributes) or []
    if len(set(targets) - taken) < n_attributes:
        targets = _numbered("attribute ", ordering.T)
    return Layout(
        identifiers + features + _columns(ordering[:, classes].T, targets, notes),
        "relative attributes",
        ("feat", "class_labels", "relative_ordering", "class_names", "im_names", "attribute_names"),
        RoleHints(tuple(targets), None, tuple(targets), tuple(c.name for c in identifiers)),
    )
