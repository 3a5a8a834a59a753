"""Giving identifiers, groups and categories back the text that the user wrote."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mtlcore.data.columns import is_text
from mtlcore.data.readers.cells import as_cells, one_spelling, show, tidy
from mtlcore.data.readers.options import ReadOptions
from mtlcore.data.readers.result import Reading
from mtlcore.data.roles import Roles


def typed_by_role(reading: Reading, roles: Roles, options: ReadOptions) -> Reading:
    """A column of codes stays numbers only if that loses nothing, as with 1, 2 and 3."""
    table = reading.table.copy(deep=False)
    measured = {*roles.inputs, *roles.targets, roles.time} - set(roles.categorical)
    labels = {roles.task_column, roles.group, *roles.categorical} - measured
    identifiers = set(roles.identifiers) - measured - labels
    names = [
        name
        for name in table
        if name in identifiers or (name in labels and not is_text(table[name]))
        if name not in options.as_numbers
    ]
    notes, restored = list[str](), []
    for name, cells in (reading.written.cells(names) if reading.written else {}).items():
        column = table[name]
        text = pd.Series(one_spelling(tidy(cells), None))
        if name in labels:
            # Blanks and codes for missing name no group.
            is_gap = np.array(column.isna())
            is_gap[reading.unread.get(name, [])] = False
            text = pd.Series(one_spelling(as_cells(text.mask(is_gap)), changes := list[str]()))
            notes += [f"Column {show(name)}: {change}." for change in changes]
        if not text.equals(pd.Series(as_cells(column), dtype="str")):
            table[name] = text
            restored.append(name)
    about = tuple(f"Column {show(name)}" for name in restored)
    kept = (note for note in reading.notes if not note.startswith(about))
    return replace(reading, table=table, notes=(*kept, *notes))
