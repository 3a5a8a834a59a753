"""What the roles change in a table: codes get their text back, and formulas wait for gaps."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mtlcore.base.columns import is_text
from mtlcore.base.errors import count, quote_names
from mtlcore.data.roles import Roles
from mtlcore.io.cells import as_cells, one_spelling, show, tidy
from mtlcore.io.table import Reading, ReadOptions


def typed_by_role(reading: Reading, roles: Roles, options: ReadOptions) -> Reading:
    """A column of codes stays numbers only if that loses nothing, as with 1, 2 and 3."""
    reading = _without_outdated_formulas(reading, roles)
    table = reading.table.copy(deep=False)
    measured = {*roles.inputs, *roles.targets, roles.time} - set(roles.categorical)
    labels = {roles.task_column, roles.group, roles.outer_group, *roles.categorical} - measured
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


def _without_outdated_formulas(reading: Reading, roles: Roles) -> Reading:
    """A spreadsheet takes a blank for 0, so a sum over a target's gap is no measurement."""
    if reading.written is None or reading.written.sheet is None:
        return reading
    table, notes, warnings = reading.table.copy(deep=False), [*reading.notes], {**reading.warnings}
    targets = [name for name in roles.targets if name in table]
    gaps = {name: np.flatnonzero(table[name].isna()) for name in targets}
    if waiting := reading.written.computed_from(gaps):
        notes.append(
            f"The formulas in {quote_names(waiting)} may change once the gaps are filled. "
            "They stay live in an xlsx workbook, and completed.csv leaves those cells blank."
        )
    for name, rows in reading.written.computed_from(gaps, "one row").items():
        if name in (*roles.inputs, *targets) and (n_known := table[name].iloc[rows].count()):
            table[name] = table[name].mask(table.index.isin(rows))
            notes.append(
                f"Column {show(name)}: in {count(n_known, 'row')} its formula reads a blank "
                "target, so the result is not learned from."
            )
    for name in reading.derived_from(targets):
        formula = f"{show(name)} is calculated from a target by a formula"
        if name in roles.features:
            warnings[name] = (
                f"{formula}, so as a feature it gives the answer away, and the scores are too "
                "optimistic. Leave it out of the features."
            )
        elif name not in roles.by_column():
            notes.append(f"{formula}, so it is not used as a feature.")
    return replace(reading, table=table, notes=tuple(notes), warnings=warnings)
