"""imputations.csv: several completed tables, for an analysis that knows what was filled."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from mtlcore.results.result import File, Result
from mtlcore.results.tables import to_csv
from mtlcore.study.imputations import has_cells_to_draw, imputations
from mtlcore.study.run import StudyRun

ABOUT = (
    "Your table with its blanks, and then several completed copies with other random draws in "
    "them. In R, read it with mice::as.mids."
)


class Imputations(Result):
    """It follows the completed table, which is where people would start an analysis."""

    title = "Before you analyse the completed table"
    names = "nobody"

    def applies(self) -> bool:
        return self.run.study.imputations > 0 or has_cells_to_draw(self.dataset)

    def blocks(self) -> Iterator[str]:
        yield (
            "A filled cell has no noise, so a regression or a test on completed.csv finds "
            "relations too strong and standard errors too small. Analyse several imputed tables "
            "instead, and pool the results. The recipe “From a table with blanks to a pooled "
            "regression” shows how."
        )
        if m := self.run.study.imputations:
            yield f"imputations.csv has {m:,} such tables."
            yield from imputations(self.run.work, self.dataset, m, self.run.study.split.seed).notes
        else:
            yield (
                "To get them, press imputations.csv on the Export page, add --imputations 20 to "
                "“mtlcore fit”, or call run.imputations(20) in Python."
            )

    def files(self) -> dict[str, File]:
        if not (m := self.run.study.imputations):
            return {}
        return {"imputations.csv": File(partial(imputations_csv, self.run, m), ABOUT)}


def imputations_csv(run: StudyRun, m: int) -> bytes:
    """mice's long form: `.imp` is 0 for the table with its blanks, and `.id` counts the rows."""
    table = run.dataset.table
    tables = imputations(run.work, run.dataset, m, run.study.split.seed).tables(table)
    rows = pd.RangeIndex(1, len(table) + 1)
    long = pd.concat(
        [each.set_axis(rows) for each in tables], keys=range(m + 1), names=[".imp", ".id"]
    )
    return to_csv(long.reset_index(allow_duplicates=True), for_r=True)
