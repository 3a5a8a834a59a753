"""Reading new rows as the training table was read."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from mtlcore.base.columns import as_text
from mtlcore.base.errors import DataError, quote_names
from mtlcore.data.schema import Schema
from mtlcore.data.typing_by_role import typed_by_role
from mtlcore.io.cells import as_cells
from mtlcore.io.readers.frames import read_dataframe
from mtlcore.io.readers.inference import infer_types
from mtlcore.io.reading import FileSource, read_bytes, read_source
from mtlcore.io.table import Column, Reading, ReadOptions, Source

_LISTS = ("missing", "as_text", "as_numbers")


def read_new_rows(
    schema: Schema,
    source: str | PathLike[str] | bytes | pd.DataFrame,
    overrides: Mapping[str, Any] | None = None,
    name: str = "",
) -> Reading:
    """Read with the training file's options, and `overrides` on top of them.

    The training file's decimal mark and date order hold wherever the new rows do not show their
    own. Its sheet, separator and header row hold unless they lose the model's columns.
    """
    trained, given = schema.options, ReadOptions(**(overrides or {}))
    if not isinstance(source, bytes | pd.DataFrame) and not Path(source).is_file():
        # It may be read twice, which a pipe does not allow.
        name, source = name or Path(source).name, read_bytes(source)
    lists: dict[str, Any] = {key: getattr(trained, key) + getattr(given, key) for key in _LISTS}
    lists["as_text"] = [each for each in lists["as_text"] if each not in given.as_numbers]
    lists["as_numbers"] = [each for each in lists["as_numbers"] if each not in given.as_text]
    lists["missing"] += schema.found.missing
    plain = replace(given, below_limit=given.below_limit or trained.below_limit, **lists)
    layout = {
        key: getattr(trained, key)
        for key in ("sheet", "separator", "header")
        if getattr(given, key) is None
    }
    if (alike := replace(plain, **layout)) != plain:
        with suppress(DataError):  # The file plainly differs.
            return _read(schema, source, name, alike)
    return _read(schema, source, name, plain)


def _read(
    schema: Schema, source: FileSource | pd.DataFrame, name: str, options: ReadOptions
) -> Reading:
    roles, trained, found = schema.roles, schema.options, schema.found
    if isinstance(source, pd.DataFrame):
        untyped = read_dataframe(source)
    else:
        untyped = _in_training_encoding(source, name, options, found.encoding or "utf-8")
    found = replace(
        found,
        decimal=trained.decimal or found.decimal,
        date_order=trained.date_order or found.date_order,
    )
    _label_codes(untyped.columns, schema)
    training = {name: column.stand_in() for name, column in schema.columns.items()}
    reading = infer_types(untyped, options, training, found)
    if lacking := [each for each in roles.inputs if each not in reading.table]:
        raise DataError(
            f"The new rows have no column {quote_names(lacking)}, which the model predicts from. "
            f"Add it, blank if need be, or rename one of {quote_names(reading.table, most=20)}."
        )
    reading.require_types(roles.inputs)
    return _respelled(typed_by_role(reading, roles, options), schema)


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


def _label_codes(columns: list[Column], schema: Schema) -> None:
    """Codes of SPSS, Stata or SAS get their labels if, and only if, they did in training."""
    by_name = {name.casefold(): dict(pairs) for name, pairs in schema.found.labels}
    numeric = {name.casefold() for name, each in schema.columns.items() if each.type == "number"}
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


def _respelled(reading: Reading, schema: Schema) -> Reading:
    """Groups and categories in their training spelling: 'Clay' for 'clay', and '01' for '1'.

    Where the schema has only digests, the rows keep their own spelling, and match all the same.
    """
    table, notes = reading.table.copy(deep=False), list(reading.notes)
    for name in table:
        if name not in schema.columns or not (vocabulary := schema.columns[name].vocabulary).words:
            continue
        given = as_text(table[name])
        if places := vocabulary.respellings(given.dropna().unique()):
            example, known = min(places), "another spelling in the training data"
            if not vocabulary.salt:
                changes = {word: vocabulary.words[place] for word, place in places.items()}
                table[name], known = given.replace(changes), repr(changes[example])
            notes.append(f"Column {name!r}: values such as {example!r} were matched with {known}.")
    return replace(reading, table=table, notes=tuple(notes))
