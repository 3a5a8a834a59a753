"""Workbooks: xlsx, xls and ods."""

import io
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from zipfile import ZipFile

import msgspec
import numpy as np

from mtlcore.base import limits
from mtlcore.base.arrays import Indices
from mtlcore.base.errors import DataError, quote_names
from mtlcore.base.limits import check_expansion
from mtlcore.io.cells import Cells, as_mask
from mtlcore.io.formulas import Formulas
from mtlcore.io.readers.child_process import run_isolated
from mtlcore.io.readers.delimited import Text
from mtlcore.io.readers.grid import read_grid
from mtlcore.io.readers.workbook_job import About
from mtlcore.io.table import ReadOptions, Sheet, Source
from mtlcore.io.workbook_xml import Cell, address

# Those whose own file is given back. Of the others, the table's values go into a new xlsx.
EDITABLE = ("xlsx", "xlsm")


def read_workbook(content: bytes, options: ReadOptions, kind: str, expanded: int) -> Source:
    """Read the chosen sheet, or the first that has a table. `expanded` is the size unzipped."""
    check_expansion(expanded, limits.MOST_WORKBOOK_BYTES)
    kind = _kind_of_xlsx(content) if kind == "xlsx" else kind
    # Calamine fills the whole rectangle around the cells. Memory in step with what the file
    # really holds lets every true table through.
    memory = min(2**29 + 40 * expanded, 2**33)
    too_large = "The cells span more than the limit allows. Delete any that lie far from the table."
    arguments = kind, options.sheet
    output = run_isolated("workbook_job.write_sheet", content, arguments, memory, too_large)
    end = output.rindex(b"\n") + 1
    cells, about = output[:end], msgspec.json.decode(output[end:], type=About)
    notes = []
    if about.first != about.sheet:
        notes.append(f"Passed over sheet {about.first!r}, which has only one column.")
    if not (kept := content * (expanded <= limits.MOST_COMPLETED_WORKBOOK_BYTES)):
        notes.append("A workbook this large comes back as completed.csv alone.")
    elif kind not in EDITABLE:
        notes.append(
            f"Of an {kind} file, completed.xlsx has only this sheet's values. To keep formulas, "
            "charts and other sheets, save the workbook as xlsx first."
        )
    text = Text(cells, ",", '"', about.width)
    try:
        source = read_grid(text.split(), text.written(), options, notes)
    except DataError as error:
        others = quote_names(other for other in about.sheets if other != about.sheet)
        remedy = f" The option 'sheet' can name another: {others}." * bool(others)
        raise DataError(f"Sheet {about.sheet!r}: {error}{remedy}") from error
    source.details = {"format": kind, "sheet": about.sheet} | source.details
    source.sheets = tuple(about.sheets)

    assert source.written is not None
    rows = source.written.rows
    errors = {cell: error for cell, error in about.errors if error not in options.missing}
    anchors, fixed = _anchors(about.merges, rows), _fixed(about, errors, rows)
    source.notes += _describe(source, rows, anchors, fixed)
    for column in source.columns:
        if column.place in anchors:
            column.values = column.values.take(rows.searchsorted(anchors[column.place][rows]))
    source.written = replace(
        source.written,
        split=partial(_split, text, anchors),
        records=partial(_records, text, anchors, errors),
        sheet=Sheet(about.sheet, kind, kept, Formulas(about.formulas, about.names), fixed, anchors),
    )
    return source


def _kind_of_xlsx(content: bytes) -> str:
    """Excel refuses a workbook with macros under the name .xlsx, and xlsb holds no XML."""
    archive = ZipFile(io.BytesIO(content))
    if "xl/workbook.bin" in archive.namelist():
        return "xlsb"
    with archive.open("[Content_Types].xml") as types:
        return "xlsm" if b"macroEnabled.main" in types.read(2**20) else "xlsx"


def _anchors(merges: list[tuple[Cell, Cell]], rows: Indices) -> dict[int, Indices]:
    """A merged value counts for all its rows. Merged titles and names stay as they are."""
    anchors = defaultdict[int, Indices](lambda: np.arange(rows[-1] + 1))
    for (top, left), (bottom, _) in merges:
        if rows[0] <= top < bottom:
            anchors[left][top : bottom + 1] = top
    return dict(anchors)


def _fixed(about: About, errors: dict[Cell, str], rows: Indices) -> dict[int, Indices]:
    """Formulas, error cells, and cells that a merge from their left hides."""
    fixed = defaultdict[int, list[int]](list)
    for formula in about.formulas:
        fixed[formula.column] += formula.rows if formula.sheet == about.sheet else []
    for row, column in errors:
        fixed[column].append(row)
    for (top, left), (bottom, right) in about.merges:
        for column in range(left + 1, min(right + 1, about.width)):
            fixed[column] += range(top, min(bottom, rows[-1]) + 1)
    return {column: np.unique(own) for column, own in fixed.items() if own}


def _describe(
    source: Source, rows: Indices, anchors: dict[int, Indices], fixed: dict[int, Indices]
) -> Iterator[str]:
    if merged := [column.name for column in source.columns if column.place in anchors]:
        yield f"A merged cell's value counts for all its rows, in {quote_names(merged)}."
    for column in source.columns:
        blank = rows[as_mask(column.values.is_null())] if column.place in fixed else rows[:0]
        if len(valueless := blank[np.isin(blank, fixed.get(column.place, []))]):
            more = f" and {len(valueless) - 1:,} more" * (len(valueless) > 1)
            yield (
                f"Column {column.name!r}: an error, a formula that has not been calculated, or "
                "part of a merged cell is neither learned from nor filled, as in cell "
                f"{address(valueless[0], column.place)}{more}."
            )


def _split(text: Text, anchors: dict[int, Indices]) -> list[Cells]:
    grid = text.split()
    for place in anchors.keys() & range(len(grid)):
        grid[place] = grid[place].take(anchors[place])
    return grid


def _records(
    text: Text, anchors: dict[int, Indices], errors: dict[Cell, str]
) -> Iterator[list[str]]:
    by_row, above = defaultdict[int, dict[int, str]](dict), list[str]()
    for (row, column), error in errors.items():
        by_row[row][column] = error
    for row, record in enumerate(text.records()):
        for place, error in by_row.get(row, {}).items():
            record[place] = error
        for place, own in anchors.items():
            if row < len(own) and own[row] < row and place < len(record):
                record[place] = above[place]
        above = record.copy()
        yield record
