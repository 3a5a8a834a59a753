"""Workbooks: xlsx, xls and ods."""

import json

from mtlcore.data import limits
from mtlcore.data.errors import DataError, quote_names
from mtlcore.data.limits import check_expansion
from mtlcore.data.readers.delimited import Text
from mtlcore.data.readers.grid import read_grid
from mtlcore.data.readers.isolation import run_isolated
from mtlcore.data.readers.options import ReadOptions
from mtlcore.data.readers.result import Source


def read_workbook(content: bytes, options: ReadOptions, kind: str, expanded: int) -> Source:
    """Read the chosen sheet, or the first that has a table. `expanded` is the size unzipped."""
    check_expansion(expanded, limits.MOST_WORKBOOK_BYTES)
    # Calamine fills the whole rectangle around the cells. Memory in step with what the file
    # really holds lets every true table through, and stops one far-away cell at once.
    memory = min(2**29 + 40 * expanded, 2**33)
    too_large = "The cells span more than the limit allows. Delete any that lie far from the table."
    output = run_isolated("sheet_job.write_sheet", content, [options.sheet], memory, too_large)
    about, _, cells = output.partition(b"\n")
    sheets, first, sheet, width = json.loads(about)
    notes = [f"Passed over sheet {first!r}, which has only one column."] * (first != sheet)
    if not (kept := content * (expanded <= limits.MOST_COMPLETED_WORKBOOK_BYTES)):
        notes.append("A workbook this large comes back as completed.csv alone.")
    text = Text(cells, ",", '"', width)
    try:
        source = read_grid(text.split(), text.written(workbook=kept), options, notes)
    except DataError as error:
        others = quote_names(other for other in sheets if other != sheet)
        remedy = f" The option 'sheet' can name another: {others}." * bool(others)
        raise DataError(f"Sheet {sheet!r}: {error}{remedy}") from error
    source.details, source.sheets = {"format": kind, "sheet": sheet} | source.details, tuple(sheets)
    return source
