"""What could go unmeasured, and what to measure next."""

import math
from collections.abc import Iterator

from mtlcore.plots.rankings import priorities_figure, redundancy_figure
from mtlcore.results.result import Block, Figure, File, Result, Table
from mtlcore.study.measuring import priorities_of, redundancy_of
from mtlcore.study.relations import why_no_pairs


class StopMeasuring(Result):
    title = "What could we stop measuring?"
    needs, names = "request", "tasks"

    def applies(self) -> bool:
        return not why_no_pairs(self.dataset)

    def blocks(self) -> Iterator[Block]:
        redundancy = redundancy_of(self.run)
        yield redundancy.describe()
        yield Figure(redundancy_figure(redundancy))
        yield Table(redundancy.table)

    def files(self) -> dict[str, File]:
        about = "Which targets the others can stand in for, from the joint model."
        return {"stop_measuring.csv": File.csv(self.run.stop_measuring, about)}


class MeasureNext(Result):
    title = "What should we measure next?"
    needs, names = "request", "tasks"

    def applies(self) -> bool:
        labels = self.dataset.labels
        return not why_no_pairs(self.dataset) and len(labels) < math.prod(labels.shape)

    def blocks(self) -> Iterator[Block]:
        priorities = priorities_of(self.run)
        yield priorities.describe()
        if len(priorities.table):
            caption = "The cells are listed in the export's CSV files."
            yield Figure(priorities_figure(priorities), caption)

    def files(self) -> dict[str, File]:
        about = "The blank cells, the most useful to measure first."
        return self.export.of_own_rows({"measure_next.csv": File.csv(self.run.measure_next, about)})
