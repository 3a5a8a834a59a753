"""The part of reading an SPSS, Stata or SAS file that runs in a child process."""

import io
from typing import Any, BinaryIO

import pandas as pd
import pyreadstat

from mtlcore.data.columns import as_word
from mtlcore.data.limits import MOST_CELLS, MOST_ROWS, check_size
from mtlcore.data.readers.sheet_job import EXACT, write_cell


def write_table(content: bytes, output: BinaryIO, kind: str, n_data_bytes: int) -> None:
    """Write Parquet, with missing codes and labels in `attrs`. A SAS catalog may follow."""
    read, data = getattr(pyreadstat, f"read_{kind}"), content[:n_data_bytes]
    meta = read(io.BytesIO(data), metadataonly=True)[1]
    check_size(meta.number_rows or 0, meta.number_columns)
    most = min(MOST_ROWS, MOST_CELLS // max(meta.number_columns, 1)) + 1
    keep_codes = {"user_missing": True} if kind in ("sav", "dta", "sas7bdat") else {}
    frame, meta = read(io.BytesIO(data), row_limit=most, **keep_codes)
    labels = meta.variable_value_labels
    if catalog := content[n_data_bytes:]:
        formats = pyreadstat.read_sas7bcat(io.BytesIO(catalog))[1].value_labels
        labels = {name: formats.get(each, {}) for name, each in meta.variable_to_label.items()}
    missing = {}
    for name in frame:
        if meta.readstat_variable_types[name] == "float" and frame[name].dtype == float:
            frame[name] = frame[name].astype("float32").astype(str).astype(float)  # 5.1, as shown.
        frame[name], missing[name] = _labelled(frame[name], labels.get(name, {}), meta)
    spelled = {
        name: [(write_cell(code).removeprefix(EXACT), word) for code, word in words.items()]
        for name, words in labels.items()
        if name in frame and frame[name].dtype == "category"
    }
    frame.attrs |= {"mtlcore missing": missing, "mtlcore labels": spelled}
    output.write(frame.to_parquet(index=False))


def _labelled(column: pd.Series, labels: dict[Any, str], meta: Any) -> tuple[Any, list[str]]:
    """Labels stand for the codes only if every value has one, as a scale's two ends do not."""
    tags = meta.missing_user_values.get(column.name, [])
    is_missing = column.isin(tags)
    for span in meta.missing_ranges.get(column.name, []):
        is_missing |= column.between(span["lo"], span["hi"])
    codes = column[is_missing].unique().tolist()
    values = column[~is_missing & (column != "")].dropna()
    if len(values) and values.isin(labels).all():
        words = {c: labels.get(c) or write_cell(c) for c in (*sorted(values.unique()), *codes)}
        is_ordered = meta.variable_measure.get(column.name) == "ordinal"
        levels = pd.CategoricalDtype(list(dict.fromkeys(words.values())), is_ordered)
        return column.map(words).astype(levels), [words[code] for code in codes]
    if tags:  # Stata and SAS write them as .a to .z.
        text = column.map(lambda v: f".{v}" if v in tags else write_cell(v), na_action="ignore")
        return text, [f".{tag}" for tag in tags]
    return column, list(map(as_word, codes))
