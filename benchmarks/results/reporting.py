"""A comparison as Markdown, beside a paper's figures."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from benchmarks.pages import table
from mtlcore import Comparison
from mtlcore.base.arrays import Floats
from mtlcore.models.methods import METHODS


def spread(values: Floats, digits: int) -> str:
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1):.{digits}f}"


def methods_table(
    comparison: Comparison,
    columns: Sequence[str],
    figures: Callable[[Floats], Floats],
    paper: Mapping[str, str],
    digits: int,
) -> str:
    """A row a method. `figures` turns scores (splits × tasks) into splits × columns."""
    results, rows = comparison.results, []
    for name in results.methods:
        unshared = METHODS[name].unshared
        cells = [spread(column, digits) for column in figures(results.scores(name)).T]
        gain = f"{results.gain(name, unshared)} over `{unshared}`" if unshared else "unshared"
        rows.append((f"`{name}`", *cells, *[paper.get(name, "")] * bool(paper), gain))
    unit = results.scoring.unit
    header = ["Method", *columns, *["Paper"] * bool(paper), f"Gain from sharing ({unit})"]
    notes = [note for note in comparison.notes if not note.startswith("Gains are")]
    return f"{' '.join(notes)}\n\n{table(header, rows)}\nVerdict: {comparison.verdict}\n"
