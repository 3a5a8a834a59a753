"""Reading new rows as the training table was read."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from mtlcore.base.columns import as_text, is_number, is_text, spelling_keys
from mtlcore.base.errors import DataError, quote_names
from mtlcore.data.dataset import Dataset
from mtlcore.data.typing_by_role import typed_by_role
from mtlcore.io.readers.cells import as_cells
from mtlcore.io.readers.frames import read_dataframe
from mtlcore.io.readers.inference import infer_types
from mtlcore.io.reading import FileSource, read_bytes, read_source
from mtlcore.io.table import Column, Found, Reading, ReadOptions, Source

_LISTS = ("missing", "as_text", "as_numbers")


def read_new_rows(
    dataset: Dataset,
    source: str | PathLike[str] | bytes | pd.DataFrame,
    overrides: Mapping[str, Any] | None = None,
    name: str = "",
) -> Reading:
    """Read with the training file's options, and `overrides` on top of them.

    The training file's decimal mark and date order hold wherever the new rows do not show their
    own. Its sheet, separator and header row hold unless they lose the model's columns.
    """
    trained, given = dataset.origin.options, ReadOptions(**(overrides or {}))
    if not isinstance(source, bytes | pd.DataFrame) and not Path(source).is_file():
        # It may be read twice, which a pipe does not allow.
        name, source = name or Path(source).name, read_bytes(source)
    lists: dict[str, Any] = {key: getattr(trained, key) + getattr(given, key) for key in _LISTS}
    lists["as_text"] = [each for each in lists["as_text"] if each not in given.as_numbers]
    lists["as_numbers"] = [each for each in lists["as_numbers"] if each not in given.as_text]
    lists["missing"] += dataset.origin.found.missing
    plain = replace(given, below_limit=given.below_limit or trained.below_limit, **lists)
    layout = {
        key: getattr(trained, key)
        for key in ("sheet", "separator", "header")
        if getattr(given, key) is None
    }
    if (alike := replace(plain, **layout)) != plain:
        try:
            return _read(dataset, source, name, alike)
        except DataError:
            pass  # The file plainly differs.
    return _read(dataset, source, name, plain)


def _read(
    dataset: Dataset, source: FileSource | pd.DataFrame, name: str, options: ReadOptions
) -> Reading:
    roles, trained, found = dataset.roles, dataset.origin.options, dataset.origin.found
    if isinstance(source, pd.DataFrame):
        untyped = read_dataframe(source)
    else:
        untyped = _in_training_encoding(source, name, options, found.encoding or "utf-8")
    found = replace(
        found,
        decimal=trained.decimal or found.decimal,
        date_order=trained.date_order or found.date_order,
    )
    training = dataset.table[list(roles.by_column())]
    _label_codes(untyped.columns, found, training)
    reading = infer_types(untyped, options, training, found)
    if lacking := [each for each in roles.inputs if each not in reading.table]:
        raise DataError(
            f"The new rows have no column {quote_names(lacking)}, which the model predicts from. "
            f"Add it, blank if need be, or rename one of {quote_names(reading.table, most=20)}."
        )
    reading.require_types(roles.inputs)
    return _respelled(typed_by_role(reading, roles, options), dataset)


def _in_training_encoding(
    source: FileSource, name: str, options: ReadOptions, encoding: str
) -> Source:
    """What is not Unicode is taken for cp1252, though the training file may have had another."""
    if options.encoding or encoding.startswith(("utf", "cp1252")):
        return read_source(source, options, name)
    with suppress(DataError):
        untyped = read_source(source, options, name)
        if untyped.details.get("encoding", "utf").startswith(("utf", encoding)):
            return untyped
    return read_source(source, replace(options, encoding=encoding), name)


def _label_codes(columns: list[Column], found: Found, training: pd.DataFrame) -> None:
    """Codes of SPSS, Stata or SAS get their labels if, and only if, they did in training."""
    by_name = {name.casefold(): dict(pairs) for name, pairs in found.labels}
    numeric = {name.casefold() for name in training if is_number(training[name])}
    for column in columns:
        name = column.name.strip().casefold()
        if column.values is None:
            continue
        if name in numeric and column.labels:
            # These rows happen to have only codes with a label, such as a scale's two ends.
            codes = {word: code for code, word in column.labels}
            words = pd.Series(as_cells(column.values), dtype="str")
            column.values = column.given = as_cells(words.map(codes).fillna(words))
            column.missing = [codes.get(word, word) for word in column.missing]
            column.untyped, column.labels, column.order = True, (), ()
        elif (labels := by_name.get(name)) and not column.labels:
            column.given = column.values if column.given is None else column.given
            given = pd.Series(as_cells(column.values), dtype="str")
            column.values = as_cells(given.str.removesuffix(".0").map(labels).fillna(given))


def _respelled(reading: Reading, dataset: Dataset) -> Reading:
    """Groups and categories in their training spelling: 'Clay' for 'clay', and '01' for '1'."""
    roles, table, notes = dataset.roles, reading.table.copy(deep=False), list(reading.notes)
    kinds = {roles.task_column, *roles.categorical}
    for name in table:
        if name in kinds or (name in roles.features and is_text(dataset.table[name])):
            known = as_text(dataset.table[name].drop_duplicates().dropna())
            given = as_text(table[name])
            unseen = given[~given.isin(known)].drop_duplicates().dropna()
            if unseen.empty:
                continue
            keys = spelling_keys([*known, *unseen])
            by_key = pd.Series(known.array, _loose(known, keys))
            matched = (
                _loose(unseen, keys).map(by_key[~by_key.index.duplicated(keep=False)]).dropna()
            )
            if changes := dict(zip(unseen[matched.index], matched, strict=True)):
                table[name], (new, old) = given.replace(changes), min(changes.items())
                notes.append(f"Column {name!r}: values such as {new!r} were matched with {old!r}.")
    return replace(reading, table=table, notes=tuple(notes))


def _loose(text: pd.Series, keys: dict[str, str]) -> pd.Series:
    # A spreadsheet drops the zeros of 01, and pandas adds one to make 1.0.
    return text.map(keys).astype("str").str.replace(r"^0*(\d+)(\.0)?$", r"\1", regex=True)
