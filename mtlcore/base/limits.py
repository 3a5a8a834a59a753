"""The largest files and tables that are taken, and the checks that refuse larger ones."""

import math
from collections.abc import Iterable

from mtlcore.base.errors import DataError

MOST_BYTES = 1000 * 2**20
MOST_EXPANDED_BYTES = 2**30
# A workbook spends some thirty bytes of XML on a cell.
MOST_WORKBOOK_BYTES = 2**31
# Editing one takes some twenty times its XML in memory.
MOST_COMPLETED_WORKBOOK_BYTES = 200 * 2**20
MOST_ROWS = 2_000_000
MOST_FEATURES = 5000
# Most methods and views hold a matrix of all pairs of tasks. Those made for groups do not.
MOST_TASKS = 500
MOST_GROUPS = 50_000
MOST_COLUMNS = 6000
MOST_CELLS = 100_000_000


def check_size(n_rows: int, n_columns: int, *, so_far: bool = False) -> None:
    """Refuse a table by its shape. Call this before the memory for it is taken.

    `so_far` says that only the start of the table has been counted.
    """
    for count, most, noun, remedy in (
        (n_rows, MOST_ROWS, "rows", "Use a sample of the rows."),
        (n_columns, MOST_COLUMNS, "columns", "Keep fewer columns."),
        (n_rows * n_columns, MOST_CELLS, "cells", "Use fewer rows or columns."),
    ):
        if count > most:
            has = "has at least" if so_far else "has"
            raise DataError(
                f"The table {has} {count:,} {noun}, and the limit is {most:,}. {remedy}"
            )


def check_shapes(shapes: Iterable[tuple[int, ...]]) -> None:
    """Refuse arrays, each of which may be small and their sum not."""
    n_cells = 0
    for shape in shapes:
        # A matrix may lie on its side, so its longer side counts as the rows.
        size, longest = math.prod(shape), max(shape, default=1)
        check_size(longest, size // max(longest, 1))
        n_cells += size
    if n_cells > MOST_CELLS:
        raise DataError(
            f"The file's variables have more than the limit of {MOST_CELLS:,} cells. "
            "Save only those that are needed."
        )


def check_bytes(n_bytes: int, most: int = MOST_BYTES, subject: str = "The file holds") -> None:
    """Refuse a file by its size, or by the size that it would expand to."""
    if n_bytes > most:
        raise DataError(
            f"{subject} more than the limit of {most // 2**20:,} MB. Use fewer rows or columns."
        )


def check_expansion(n_bytes: int, most: int = MOST_EXPANDED_BYTES) -> None:
    check_bytes(n_bytes, most, "The file expands to")
