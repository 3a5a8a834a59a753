"""The interface of a result: one finding, with its sentences, tables, figures and files.

The folder, the report, the terminal and the Export page know results only through this.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from mtlcore.base.wording import Finding
from mtlcore.results.tables import to_csv
from mtlcore.study.predictions import Predictions
from mtlcore.study.run import StudyRun

if TYPE_CHECKING:
    import plotly.graph_objects as go

# What a result tells apart. "features" counts because each category is a feature under its name.
# "nobody" may still quote names and cite rows in its sentences, since the report redacts those.
Names = Literal["rows", "groups", "tasks", "features", "nobody"]


@dataclass(frozen=True, eq=False)
class Table:
    """`names` overrides the result's, and `marked` is true for the cells to colour."""

    frame: pd.DataFrame
    caption: str = ""
    names: Names | None = None
    marked: pd.DataFrame | None = None


@dataclass(frozen=True, eq=False)
class Figure:
    """`names` overrides the result's."""

    figure: "go.Figure"
    caption: str = ""
    names: Names | None = None


@dataclass(frozen=True, eq=False)
class Gallery:
    """Figures of one kind, by name. A page draws only the one that is chosen under `label`."""

    label: str
    drawers: Mapping[str, Callable[[], "go.Figure"]]
    caption: str = ""


# A `Finding` stands out, and plain text explains.
Block = Finding | str | Table | Figure | Gallery


@dataclass(frozen=True)
class File:
    """A file of an export, and what it holds in a sentence. Calling it builds its content."""

    build: Callable[[], bytes]
    about: str

    @classmethod
    def csv(cls, table: Callable[[], pd.DataFrame], about: str) -> "File":
        return cls(lambda: to_csv(table()), about)

    def __call__(self) -> bytes:
        return self.build()


@dataclass(frozen=True, eq=False)
class Export:
    """A run, and its predictions of the data's own rows or of new ones.

    Attributes
    ----------
    new_rows, options : the name of the file that was predicted, and how it was read.
    hidden : what the reader may not learn the names of.
    """

    run: StudyRun
    predictions: Predictions
    new_rows: str | None = None
    options: Mapping[str, Any] | None = None
    hidden: frozenset[Names] = frozenset()

    def of_own_rows(self, files: dict[str, File]) -> dict[str, File]:
        """Beside new rows, files about the data's own get a prefix, as their `row` is another."""
        if self.new_rows is None:
            return files
        start = "About your own table, on which the model was fitted."
        return {
            f"training_{name}": replace(file, about=f"{start} {file.about}")
            for name, file in files.items()
        }


class Result:
    """One finding of an export. A subclass is listed in `registry.RESULTS`.

    Attributes
    ----------
    title : its heading. Results without one open the page, the report and the command's output.
    needs : what `blocks` waits for: the "fit" on all labels, the held-out "scores", or a "request".
        The page computes the last kind only when it is unfolded, and the terminal leaves out its
        tables.
    names : the report leaves out a result that would name rows or individuals, and so one that
        does not say what it names.
    """

    title: str = ""
    needs: Literal["fit", "scores", "request"] = "fit"
    names: Names = "rows"

    def __init__(self, export: Export) -> None:
        self.export, self.run = export, export.run
        self.fit, self.dataset = export.run.exported, export.run.dataset

    def applies(self) -> bool:
        """Whether this data and this fit have such a result. It must be quick to tell."""
        return True

    def blocks(self) -> Iterable[Block]:
        """What people read, the answer first."""
        return ()

    def files(self) -> dict[str, File]:
        """What is written, by name. Nothing is computed until a file is built."""
        return {}

    def hides(self, names: Names) -> bool:
        """For a result that has an anonymous form to give instead."""
        return names in self.export.hidden

    def drawn(self) -> Iterator[Finding | str | Table | Figure]:
        """The blocks that the reader may see, with every figure of a gallery."""
        if self.hides(self.names):
            return
        for block in self.blocks():
            if isinstance(block, Gallery):
                for number, draw in enumerate(block.drawers.values(), 1):
                    yield Figure(draw(), block.caption if number == len(block.drawers) else "")
            elif isinstance(block, Finding | str) or not self.hides(block.names or self.names):
                yield block
