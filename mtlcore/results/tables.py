"""Tables as CSV that a spreadsheet opens safely, and a table of a table's columns."""

from collections.abc import Mapping, Sequence

import pandas as pd

from mtlcore.base.arrays import Floats
from mtlcore.base.columns import as_text, is_date, is_number
from mtlcore.base.stages import Work, stage
from mtlcore.data.dataset import Dataset
from mtlcore.data.kinds.interface import ColumnKind
from mtlcore.data.roles import Roles

# A spreadsheet runs text that starts like this as a formula, unless it is just a number.
_FORMULA = r"^(?:\s*[=@]|\s*[+-][0-9.]*[^0-9.]|[\t\r])"


def labelled(
    matrix: Floats, corner: str, rows: Sequence[str], columns: Sequence[str]
) -> pd.DataFrame:
    return pd.concat(
        [pd.Series(rows, name=corner), pd.DataFrame(matrix, columns=list(columns))], axis=1
    )


def describe_columns(
    table: pd.DataFrame, roles: Roles, kinds: Mapping[str, ColumnKind]
) -> pd.DataFrame:
    """A row for each column: its role, its kind, its type, its gaps and a glimpse of its values."""
    words = roles.by_column()
    rows = [
        (name, *_type_and_values(column), int(column.isna().sum()), words.get(name, "left out"))
        for name, column in table.items()
    ]
    described = pd.DataFrame(rows, columns=["column", "type", "values", "missing", "role"])
    described["kind"] = [kinds[name].kind if name in kinds else "" for name in table]
    return described[["column", "role", "kind", "type", "missing", "values"]]


@stage
def columns_of(work: Work, dataset: Dataset) -> pd.DataFrame:
    return describe_columns(dataset.table, dataset.roles, dataset.kinds)


def _type_and_values(column: pd.Series) -> tuple[str, str]:
    if column.count() == 0:
        return "empty", ""
    if is_number(column):
        return "number", f"{column.min():z.10g} to {column.max():z.10g}"
    if is_date(column):
        return "date", f"{column.min()} to {column.max()}".replace(" 00:00:00", "")
    distinct = column.dropna().unique()
    return "text", f"{len(distinct):,} distinct, such as {distinct[0][:30]!r}"


def to_csv(table: pd.DataFrame, *, for_r: bool = False) -> bytes:
    """Every digit of the numbers, and text that stays text: formulas get an apostrophe."""
    safe = pd.DataFrame(
        {position: _safe(column) for position, (_, column) in enumerate(table.items())}
    )
    header = _safe(pd.Series(table.columns, dtype="str")).tolist()
    # R reads a blank among words as a word, and may take a byte-order mark for part of a name.
    text = safe.to_csv(index=False, header=header, lineterminator="\r\n", na_rep="NA" * for_r)
    # Without the mark, Excel reads UTF-8 as the local code page.
    return text.encode("utf-8" if for_r else "utf-8-sig")


def _safe(column: pd.Series) -> pd.Series:
    if is_date(column):
        return column
    if not is_number(column):
        text = column.astype("str")
        return text.mask(text.str.contains(_FORMULA), "'" + text)
    # Identifiers are stored as floats, and 1001.0 would no longer match 1001 in a join.
    return (
        as_text(column) if column.dtype.kind == "f" and (column.dropna() % 1 == 0).all() else column
    )
