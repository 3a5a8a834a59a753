"""Tables whose columns come with types: DataFrames, and Parquet, SPSS, Stata and SAS files."""

from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mtlcore.data.errors import DataError
from mtlcore.data.limits import MOST_EXPANDED_BYTES, check_expansion, check_size
from mtlcore.data.readers.cells import as_cells, show, tidy
from mtlcore.data.readers.isolation import run_isolated
from mtlcore.data.readers.result import Column, Source
from mtlcore.data.readers.sheet_job import write_cell

_NUMERIC = ("floating", "integer", "mixed-integer-float", "decimal", "empty")
_NESTED = (bytes, dict, list, np.ndarray)


def read_dataframe(frame: pd.DataFrame, kind: str = "DataFrame") -> Source:
    if not isinstance(frame, pd.DataFrame):
        raise DataError(f"A pandas DataFrame is needed, not {type(frame).__name__}.")
    check_size(*frame.shape)
    index, names = frame.index, [_name(label) for label in frame.columns]
    source = Source([], {"format": kind})
    # Unnamed whole numbers are only positions, perhaps of a larger table.
    if index.nlevels > 1 or index.name is not None or index.dtype.kind not in "iu":
        for level in map(index.get_level_values, range(index.nlevels)):
            name = "index" if level.name is None else _name(level.name)
            name += " (index)" if name in names else ""
            source.columns.append(series_column(name, pd.Series(level), source.notes))
            source.columns[-1].is_index = True
    # One at a time, so that a frame which nothing else holds is freed on the way.
    given = [series for _, series in frame.items()][::-1]
    del frame
    for name in names:
        source.columns.append(series_column(name, given.pop(), source.notes))
        pa.default_memory_pool().release_unused()
    return source


def read_parquet(content: bytes, kind: str = "Parquet") -> Source:
    metadata = pq.read_metadata(pa.BufferReader(content))
    groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    schema = metadata.schema.to_arrow_schema()
    check_size(max(metadata.num_rows, sum(group.num_rows for group in groups)), len(schema))
    check_expansion(sum(group.total_byte_size for group in groups))
    # A long text that is stored once may stand in every row, so it is measured before it expands.
    categories = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    leaves = (leaf for leaf in metadata.schema if leaf.physical_type == "BYTE_ARRAY")
    texts = [leaf.path for leaf in leaves if leaf.path not in categories]
    how = {"read_dictionary": texts, "pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
    table = pq.ParquetFile(pa.BufferReader(content), **how).read(use_threads=False)
    table.validate(full=True)
    coded = [each for column in table for each in column.chunks if hasattr(each, "dictionary")]
    check_expansion(sum(map(_expanded_size, coded)))
    for place, field in enumerate(schema):
        if field.name in texts and pa.types.is_dictionary(table[place].type):
            plain = pa.large_binary() if "binary" in str(field.type) else pa.large_string()
            table = table.set_column(place, field.name, table[place].cast(plain))
    frames = [table.to_pandas(split_blocks=True, self_destruct=True, integer_object_nulls=True)]
    del table, coded
    missing, labels = (frames[0].attrs.pop(f"mtlcore {key}", {}) for key in ("missing", "labels"))
    source = read_dataframe(frames.pop(), kind)
    for column in source.columns:
        column.missing = missing.get(column.name, ())
        column.labels = tuple(map(tuple, labels.get(column.name, ())))
        if column.untyped and isinstance(next(iter(column.given.dropna()), ""), _NESTED):
            column.values = None
            source.notes.append(f"Left out column {show(column.name)}: it holds lists or bytes.")
    return source


def read_statistics(content: bytes, kind: str, catalog: bytes = b"") -> Source:
    """`kind` ends as pyreadstat's function does. A SAS `catalog` has the value labels."""
    too_large = f"The {kind} file is damaged, or expands past the limit. Save it again."
    job, memory = "statistics_job.write_table", 2 * len(content) + 6 * MOST_EXPANDED_BYTES
    arguments = kind.split()[1], len(content)
    return read_parquet(run_isolated(job, content + catalog, arguments, memory, too_large), kind)


def series_column(name: str, series: pd.Series, notes: list[str]) -> Column:
    series = series.sparse.to_dense() if isinstance(series.dtype, pd.SparseDtype) else series
    column, kind = Column(name, None, given=series), pd.api.types.infer_dtype(series)
    if kind == "complex":
        raise DataError(f"Column {show(name)} holds complex numbers. Keep their real parts.")
    if kind == "categorical":
        levels = tidy(as_cells(pd.Series(series.cat.categories))).to_pylist()
        column.values, column.order = tidy(as_cells(series)), tuple(levels) * series.cat.ordered
    elif kind in _NUMERIC and (kind == "floating" or not (series.dropna().abs() > 2**53).any()):
        column.values = series.to_numpy(dtype=float, na_value=np.nan, copy=True)
        column.given = None if series.dtype == float else series
    elif kind in ("datetime64", "datetime", "date", "period"):
        times = pd.PeriodIndex(series).to_timestamp() if kind == "period" else series
        if getattr(next(iter(series.dropna()), None), "tzinfo", None):
            notes.append(f"Column {show(name)}: times with a time zone were changed to UTC.")
        column.values = np.array(pd.to_datetime(times.array, utc=True).tz_localize(None), "M8[us]")
    elif kind in ("timedelta64", "timedelta"):
        notes.append(f"Column {show(name)}: durations were changed to seconds.")
        column.values = pd.to_timedelta(series).dt.total_seconds().to_numpy(float, copy=True)
    else:
        text = (
            series
            if series.dtype == "str"
            else series.astype(object).map(_write, na_action="ignore")
        )
        column.values, column.untyped = tidy(pa.array(text, pa.string(), from_pandas=True)), True
    return column


def _name(label: object) -> str:
    parts = label if isinstance(label, tuple) else (label,)
    return " ".join(str(part) for part in parts if part is not None)


def _write(item: object) -> str:
    item = float(item) if isinstance(item, np.floating) else item
    text = item.isoformat() if isinstance(item, datetime) else write_cell(item)
    return text.encode(errors="replace").decode()


def _expanded_size(chunk: Any) -> int:
    return pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0
