"""Cutting the table out of a grid of text, which also holds titles, blanks and totals."""

from dataclasses import replace

import numpy as np

from mtlcore.base.arrays import Mask
from mtlcore.base.errors import DataError, count
from mtlcore.io.cells import (
    EXACT,
    Cells,
    as_mask,
    is_one_of,
    is_value,
    is_word,
    show,
    tidy,
)
from mtlcore.io.readers.header_rows import (
    Row,
    find_top,
    join_names,
    label_of,
    rows_at,
    spans,
    value_columns,
)
from mtlcore.io.readers.summary_rows import drop_footer, drop_subtotals
from mtlcore.io.readers.units import unit_in_row
from mtlcore.io.table import Column, ReadOptions, Source, Written


def read_grid(
    grid: list[Cells], written: Written, options: ReadOptions, notes: list[str]
) -> Source:
    """Find the table in columns of raw text. Empties `grid`, so that each can be freed."""
    width, filled = len(grid), np.zeros(len(grid[0]), dtype=bool)
    for place in range(width):
        grid[place] = tidy(grid[place])
        filled |= as_mask(grid[place].is_valid())
    if not filled.any():
        raise DataError("The table is empty.")
    used = [place for place, cells in enumerate(grid) if cells.null_count < len(cells)]
    grid[:] = [grid[place] for place in used]

    places = np.flatnonzero(filled)
    if options.header:
        if options.header not in places + 1:
            raise DataError(f"Row {options.header} is empty. Change the option 'header'.")
        places = places[places + 1 >= options.header]
    top = places[: max(60, min(200, 20_000 // len(grid)))]
    head, numbers = rows_at(grid, top), (top + 1).tolist()
    valued = value_columns(head)
    header, first_data = find_top(head, numbers, valued, options.header)
    names: Row = [None] * len(grid) if header is None else head[header]
    start = int(top[first_data if header is None else header])
    if len(titles := np.flatnonzero(filled[:start])):
        first = show(label_of(rows_at(grid, titles[:1])[0])[1])
        notes.append(f"Left out {count(len(titles), 'row')} above the table, from {first} on.")
    keep = np.zeros_like(filled)
    keep[places[first_data:]] = True
    if header is None:
        notes.append("The table has no header, so its columns are numbered.")
    else:
        if options.header is None and 2 * sum(map(is_value, names)) > len(names):
            notes.append(
                f"Row {start + 1} is mostly numbers, and was read as the names. "
                "If it is data, set the option 'header' to 0."
            )
        for extra in range(header + 1, first_data):
            shown = show(label_of(head[extra])[1])
            notes.append(f"Row {numbers[extra]} holds units or labels, not data ({shown}).")
        _drop_repeated_headers(grid, names, keep, notes)
        if spans(head, header, valued):
            names = join_names(names, head[header + 1])
    drop_footer(grid, keep, valued, notes)
    drop_subtotals(grid, keep, valued, notes)
    if n_blank := int((~filled[start : places[-1]]).sum()):
        notes.append(f"Left out {count(n_blank, 'blank row')}.")

    columns, kept = [], np.flatnonzero(keep)
    if len(kept) == 0:
        raise DataError("The table has column names but no rows.")
    in_one_run = kept[-1] - kept[0] + 1 == len(kept)
    has_units = header is not None and first_data == header + 2
    units = head[first_data - 1] if has_units else [None] * len(used)
    for name, place, unit in zip(names, used, units, strict=True):
        cells = grid.pop(0)
        cells = cells[kept[0] : kept[-1] + 1] if in_one_run else cells.take(kept)
        if name is not None or cells.null_count < len(cells):
            name = (name or "").removeprefix(EXACT)
            columns.append(Column(name, cells, True, place=place, unit=unit_in_row(unit)))
    if columns and len(columns) < width:
        notes.append(f"Left out {count(width - len(columns), 'blank column')}.")
    details = {"header row": "none" if header is None else str(start + 1)}
    written = replace(written, rows=kept, header=None if header is None else start)
    return Source(columns, details, notes, written=written)


def _drop_repeated_headers(grid: list[Cells], names: Row, keep: Mask, notes: list[str]) -> None:
    """Files that were joined end to end repeat their header."""
    if sum(map(is_word, names)) < 2:
        return
    repeats = keep.copy()
    for cells, name in zip(grid, names, strict=True):
        if name is not None and repeats.any():
            repeats &= is_one_of(cells, [name])
    if repeats.any():
        keep &= ~repeats
        notes.append(f"Left out {count(int(repeats.sum()), 'repeat')} of the header.")
