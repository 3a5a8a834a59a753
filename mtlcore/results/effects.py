"""How each group differs from the average one, for a model that says so."""

from collections.abc import Iterator
from functools import cached_property, partial

import plotly.graph_objects as go

from mtlcore.plots.rankings import effects_figure
from mtlcore.results.privacy import blurred, unnamed
from mtlcore.results.result import Block, File, Gallery, Result
from mtlcore.study.effects import Effects

# The CSV file and the Groups page have the other targets.
_MOST_TARGETS = 30


class GroupEffects(Result):
    title = "The groups' effects"
    names = "nobody"

    @cached_property
    def _targets(self) -> list[Effects]:
        return Effects.of(self.run.for_effects.exported, self.run.study.coverage)[:_MOST_TARGETS]

    def applies(self) -> bool:
        return self.run.for_effects is not self.run or bool(self._targets)

    def blocks(self) -> Iterator[Block]:
        yield from (each.describe() for each in self._targets)
        if self.run.for_effects is not self.run:
            yield "The effects come from the mixed model. The predictions come from another."
        yield from (each.describe_terms() for each in self._targets)
        yield Gallery("Target", {each.name: partial(self._draw, each) for each in self._targets})

    def _draw(self, effects: Effects) -> go.Figure:
        figure = effects_figure(effects)
        if self.hides("rows"):  # The raw mean of a group of one is that row's label.
            figure = blurred(figure, "y")
        return unnamed(figure) if self.hides("groups") else figure

    def files(self) -> dict[str, File]:
        about = "How each group differs from the average one, with intervals."
        return {"effects.csv": File.csv(self.run.effects, about)}
