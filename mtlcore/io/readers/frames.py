"""Tables whose columns come with types: DataFrames, and Parquet, SPSS, Stata and SAS files."""

import codecs
import json
import re
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mtlcore.base.errors import DataError
from mtlcore.base.limits import MOST_EXPANDED_BYTES, check_expansion, check_size
from mtlcore.io.cells import as_cells, is_bytes, matches, show, text_of_bytes, tidy
from mtlcore.io.readers.child_process import run_isolated
from mtlcore.io.stored_values import write_cell
from mtlcore.io.table import Column, ReadOptions, Source, guessed_encoding_note

_NUMERIC = ("floating", "integer", "mixed-integer-float", "decimal", "empty")
_UNICODE_STATA = re.compile(rb"<stata_dta><header><release>(?!117)")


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


def read_parquet(content: bytes) -> Source:
    return read_dataframe(_parquet_to_frame(content), "Parquet")


def read_statistics(
    content: bytes, options: ReadOptions, kind: str, catalog: bytes = b""
) -> Source:
    """`kind` ends as pyreadstat's function does. A SAS `catalog` has the value labels."""
    too_large = f"The {kind} file is damaged, or expands past the limit. Save it again."
    job, memory = "spss_stata_sas_job.write_table", 2 * len(content) + 6 * MOST_EXPANDED_BYTES
    encoding = None if kind == "SPSS por" else options.encoding
    arguments = kind.split()[1], len(content), encoding
    frames = [_parquet_to_frame(run_isolated(job, content + catalog, arguments, memory, too_large))]
    declared = frames[0].attrs.pop("mtlcore")
    source = read_dataframe(frames.pop(), kind)
    for column in source.columns:
        column.missing = declared["missing"].get(column.name, ())
        column.inapplicable = declared["inapplicable"].get(column.name, ())
        column.labels = tuple(map(tuple, declared["labels"].get(column.name, ())))
    # Before version 14, Stata wrote in the computer's own encoding, and did not say which.
    is_guessed = kind == "Stata dta" and not (encoding or _UNICODE_STATA.match(content))
    with suppress(LookupError):
        used = encoding or ("cp1252" if is_guessed else declared["encoding"] or "utf-8")
        source.details["encoding"] = codecs.lookup(used).name.replace("_", "-")
    if is_guessed and not all(map(_is_ascii, source.columns)):
        source.notes.insert(0, guessed_encoding_note("cp1252"))
    if options.encoding and not encoding:
        source.notes.append("A por file has its own letters, so the option 'encoding' is not used.")
    return source


def _is_ascii(column: Column) -> bool:
    is_text = not isinstance(column.values, np.ndarray)
    return column.name.isascii() and not (is_text and matches(column.values, ".*[^\0-~].*").any())


def series_column(name: str, series: pd.Series, notes: list[str]) -> Column:
    series = series.sparse.to_dense() if isinstance(series.dtype, pd.SparseDtype) else series
    column, stored = Column(name, None, given=series), getattr(series.dtype, "pyarrow_dtype", None)
    if stored is not None and (pa.types.is_nested(stored) or is_bytes(stored)):
        notes.append(
            f"Column {show(name)} holds lists, records or bytes. It is not used, and comes back "
            "in the completed table."
        )
        return column
    kind = pd.api.types.infer_dtype(series)
    if kind == "complex":
        raise DataError(f"Column {show(name)} holds complex numbers. Keep their real parts.")
    if kind == "categorical":
        levels = tidy(as_cells(pd.Series(series.cat.categories))).to_pylist()
        column.values, column.order = tidy(as_cells(series)), tuple(levels) * series.cat.ordered
    elif kind in _NUMERIC and (kind == "floating" or not (series.dropna().abs() > 2**53).any()):
        column.values = series.to_numpy(dtype=float, na_value=np.nan, copy=True)
        column.given = None if series.dtype == float else series
        if kind == "floating" and series.count():
            column.precision = np.result_type(series.dropna().to_numpy()[0])
    elif kind in ("datetime64", "datetime", "date", "period"):
        times = pd.PeriodIndex(series).to_timestamp() if kind == "period" else series
        if getattr(next(iter(series.dropna()), None), "tzinfo", None):
            notes.append(f"Column {show(name)}: times with a time zone were changed to UTC.")
        column.values = np.array(pd.to_datetime(times.array, utc=True).tz_localize(None), "M8[us]")
    elif kind in ("timedelta64", "timedelta", "time"):
        notes.append(f"Column {show(name)}: times and durations were changed to seconds.")
        if kind == "time":
            series = series.map(lambda time: f"{time:%H:%M:%S.%f}", na_action="ignore")
        column.given = pd.to_timedelta(series)
        column.values = column.given.dt.total_seconds().to_numpy(float, copy=True)
    elif kind == "bytes":
        raw = pa.array(series, pa.binary(), from_pandas=True)
        text = text_of_bytes(raw)
        column.given = as_cells(
            pd.Series(raw, dtype=pd.ArrowDtype(raw.type)) if text is None else text
        )
        column.values = tidy(column.given)
    else:
        if series.dtype != "str":
            series = series.astype(object).map(_write, na_action="ignore")
        column.values, column.untyped = tidy(pa.array(series, pa.string(), from_pandas=True)), True
    return column


def _name(label: object) -> str:
    parts = label if isinstance(label, tuple) else (label,)
    return " ".join(str(part) for part in parts if part is not None)


def _write(item: object) -> str:
    item = float(str(item)) if isinstance(item, np.floating) else item
    text = item.isoformat() if isinstance(item, datetime) else write_cell(item)
    return text.encode(errors="replace").decode()


def _parquet_to_frame(content: bytes) -> pd.DataFrame:
    """Lists, records and raw bytes keep their Arrow types."""
    _check_parquet_limits(content)
    how = {"pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
    table = pq.ParquetFile(pa.BufferReader(content), **how).read(use_threads=False)
    table.validate(full=True)
    for place, field in enumerate(table.schema):
        if (column := _plain(table[place])).type != field.type:
            table = table.set_column(place, field.name, column)
    if saved := table.schema.pandas_metadata:
        # pandas would restore the Arrow types that it saved, or fail on those it cannot name.
        for entry in saved["columns"]:
            if str(entry["numpy_type"]).endswith("[pyarrow]"):
                entry["numpy_type"] = "object"
        table = table.replace_schema_metadata(
            table.schema.metadata | {b"pandas": json.dumps(saved)}
        )
    as_given = {"integer_object_nulls": True, "date_as_object": False, "types_mapper": _kept_type}
    return table.to_pandas(split_blocks=True, self_destruct=True, **as_given)


def _plain(column: Any) -> Any:
    kind = column.type
    if kind == pa.uuid():
        return pa.array([each and str(each) for each in column.to_pylist()], pa.string())
    if isinstance(kind, pa.BaseExtensionType) and not kind.extension_name.startswith("pandas."):
        stored = pa.chunked_array([chunk.storage for chunk in column.chunks], kind.storage_type)
        return _plain(stored.cast(pa.bool_()) if kind == pa.bool8() else stored)
    if pa.types.is_dictionary(kind) and is_bytes(kind.value_type):
        return _plain(column.cast(kind.value_type))
    if pa.types.is_time(kind):
        # Python's own times have no nanoseconds.
        ticks = column.cast(pa.int32() if pa.types.is_time32(kind) else pa.int64())
        return ticks.cast(pa.int64()).cast(pa.duration(kind.unit))
    if is_bytes(kind) and (text := text_of_bytes(column)) is not None:
        return text
    return column


def _kept_type(kind: Any) -> Any:
    return pd.ArrowDtype(kind) if pa.types.is_nested(kind) or is_bytes(kind) else None


def _check_parquet_limits(content: bytes) -> None:
    metadata = pq.read_metadata(pa.BufferReader(content))
    groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    schema, leaves = metadata.schema.to_arrow_schema(), list(metadata.schema)
    check_size(max(metadata.num_rows, sum(group.num_rows for group in groups)), len(schema))
    check_expansion(sum(group.total_byte_size for group in groups))
    # A long value that is stored once may stand in every row, and a list may repeat one endlessly.
    size = sum(
        group.column(place).num_values * max(leaf.length, 4)
        for place, leaf in enumerate(leaves)
        if leaf.max_repetition_level or leaf.length > 8
        for group in groups
    )
    check_expansion(size)
    if texts := [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]:
        how = {"read_dictionary": texts, "pre_buffer": False, "arrow_extensions_enabled": False}
        file = pq.ParquetFile(pa.BufferReader(content), **how)
        for group in range(len(groups)):
            table = file.read_row_group(group, texts, use_threads=False)
            table.validate(full=True)
            size += sum(_expanded_size(chunk) for column in table for chunk in column.chunks)
            check_expansion(size)


def _expanded_size(array: Any) -> int:
    if isinstance(array, pa.DictionaryArray):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if isinstance(array, pa.StructArray):
        return sum(map(_expanded_size, array.flatten()))
    if isinstance(array, pa.ExtensionArray):
        return _expanded_size(array.storage)
    return _expanded_size(array.values) if pa.types.is_nested(array.type) else array.nbytes
