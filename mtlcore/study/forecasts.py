"""From a model's output to expected values and intervals, in own units and within the rules."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices, Mask, row_chunks
from mtlcore.base.parts import Part
from mtlcore.base.solving import Progress, no_progress, part_of
from mtlcore.data.encoding import FeatureEncoder, TargetEncoder
from mtlcore.data.kinds import ColumnKind
from mtlcore.data.rules.rules import Rules
from mtlcore.data.tasks import TaskSet
from mtlcore.models.fitting import Fit
from mtlcore.models.interface import Method, Prediction, Rows
from mtlcore.models.methods import METHODS
from mtlcore.validation.intervals import Doubt, Errors


class Forecast(NamedTuple):
    """What a model says of some rows. Its tables are (rows, outputs), on the scale that it fits.

    Attributes
    ----------
    doubts : the model's own, if it has any.
    extra : the variance that blank features add; None if there are none.
    is_held : where a centre was held to what is plausible.
    given : (rows, `Rules.columns`), the features and known targets that are in a rule.
    """

    centres: Floats
    doubts: tuple[Doubt, ...]
    extra: Floats | None
    is_held: Mask
    row_tasks: Indices | None
    given: Floats


@dataclass(frozen=True, eq=False)
class Forecaster:
    """A fitted model with its encoders and its rules.

    Attributes
    ----------
    errors : gives each quantity's held-out errors, or none if there are too few labels. It may
        have to cross-validate, so it is called only for a model without errors of its own.
    gives_medians : whether a prediction on a log scale is mapped straight back.
    """

    method: Method
    part: Part
    task_set: TaskSet
    features: FeatureEncoder
    targets: TargetEncoder
    rules: Rules
    gives_medians: bool
    errors: Callable[[], list[Errors]] = list
    progress: Progress = no_progress

    @classmethod
    def of(cls, fit: Fit, errors: Callable[[], list[Errors]] = list) -> "Forecaster":
        on, method = fit.experiment, METHODS[fit.method]
        return cls(
            method, fit.part, on.dataset.task_set, on.encoder, on.targets, on.rules,
            on.dataset.roles.plain, errors, fit.work.progress,
        )  # fmt: skip

    def forecast(
        self,
        table: pd.DataFrame,
        rows: Rows,
        known: Floats | None = None,
        shown: Mask | None = None,
    ) -> Forecast:
        """The rows of a table, as they are encoded. `known` has their targets in own units.

        With `shown`, each task is tried as a gap, as in `Method.predict_as_gaps`.
        """
        width = max(self.part.n_tasks if rows.tasks is None else 1, rows.X.shape[1])
        # Linked rows are predicted from each other, so they go in one piece.
        chunks = [slice(0, len(table))] if rows.links else list(row_chunks(len(table), width))
        found, extra = [], None
        for number, chunk in enumerate(chunks):
            step, own = part_of(self.progress, "Predicting", number, len(chunks)), rows.take(chunk)
            step("", 0)
            found.append(self._predict(own, None if shown is None else shown[chunk], step))
            blank, variants = self.features.variants(table.iloc[chunk], own.X)
            if len(blank):
                some, visible = own.take(blank), None if shown is None else shown[chunk][blank]
                some = some._replace(links=None)  # The features' effect needs no other row.
                tried = (self._predict(some._replace(X=X), visible, step) for X in variants)
                spread = np.var([self._plausible(each.means, some) for each in tried], axis=0)
                extra = np.zeros((len(table), spread.shape[1])) if extra is None else extra
                extra[chunk.start + blank] = spread
        means = np.vstack([each.means for each in found])
        doubts = tuple(map(Doubt.joined, zip(*(each.doubts for each in found), strict=True)))
        centres = self._plausible(means, rows)
        is_held = np.abs(centres - means) > 0
        return Forecast(centres, doubts, extra, is_held, rows.tasks, self._given(table, known))

    def _predict(self, rows: Rows, shown: Mask | None, progress: Progress) -> Prediction:
        if shown is None:
            return self.method.predict(self.part, rows, progress)
        return self.method.predict_as_gaps(self.part, rows, shown, progress)

    def _plausible(self, means: Floats, rows: Rows) -> Floats:
        tasks = np.arange(means.shape[1]) if rows.tasks is None else rows.tasks[:, None]
        return self.targets.plausible(means, rows.X, np.arange(len(means))[:, None], tasks)

    @cached_property
    def kinds(self) -> dict[str, ColumnKind]:
        """Of the features and the targets, by name."""
        return {kind.column: kind for kind in (*self.features.kinds, *self.targets.kinds)}

    @cached_property
    def ruled(self) -> dict[int, int]:
        """For each output whose target is in a rule, its place among the rules' columns."""
        names = self.rules.columns
        outputs = enumerate(task.column for task in self.task_set.outputs)
        return {output: names.index(name) for output, name in outputs if name in names}

    def _given(self, table: pd.DataFrame, known: Floats | None) -> Floats:
        given = np.full((len(table), len(self.rules.columns)), np.nan)
        for place, name in enumerate(self.rules.columns):
            outputs = [output for output in self.ruled if self.ruled[output] == place]
            if name in table and not (outputs and known is None):
                given[:, place] = self.kinds[name].read(table[name])
            if outputs and known is not None:
                given[np.isnan(known[:, outputs[0]]), place] = np.nan
        return given

    def doubts(self, forecast: Forecast) -> list[Doubt]:
        """The model's own or else the cross-validation's, widened where features are blank."""
        doubts = list(forecast.doubts)
        if not doubts and (errors := self.errors()):
            places = forecast.row_tasks
            if places is not None and self.task_set.is_one_quantity:
                places = np.minimum(places, 0)
            doubts = [Doubt(errors, np.broadcast_to(1.0, forecast.centres.shape), places)]
        return [each.widened(forecast.extra) for each in doubts]

    def _in_own_units(self, modelled: Floats, row_tasks: Indices | None) -> Floats:
        values = np.full_like(modelled, np.nan)
        for task, cells in self._columns(modelled, row_tasks):
            values[cells] = self.targets.in_own_units(task, modelled[cells])
        return values

    def _columns(self, table: Floats, row_tasks: Indices | None) -> Iterator[tuple[int, Any]]:
        if row_tasks is None:
            return ((task, (slice(None), task)) for task in range(table.shape[1]))
        return self.targets.columns(row_tasks)

    def unruled(self, forecast: Forecast, *, medians: bool = False) -> Floats:
        """Each cell's expected value, or its median, before the rules have a say."""
        values = self._in_own_units(forecast.centres, forecast.row_tasks)
        if medians or self.gives_medians or not any(kind.warp.bends for kind in self.targets.kinds):
            return values
        deviations, shifts = Doubt.moments(self.doubts(forecast), values.shape)
        for task, cells in self._columns(values, forecast.row_tasks):
            if (warp := self.targets.kind(task).warp).bends:
                values[cells] = warp.mean(forecast.centres[cells], deviations[cells], shifts[cells])
        return values

    def variances(self, forecast: Forecast) -> Floats:
        """(rows, `Rules.columns`): how unsure each target is, in own units. A feature has 0.

        A model without doubts of its own is taken to be as unsure as each target's labels vary.
        """
        variances, sides = np.zeros_like(forecast.given), None
        if forecast.doubts:
            deviations = Doubt.moments(self.doubts(forecast), forecast.centres.shape)[0]
            ends = (forecast.centres + side * deviations for side in (1, -1))
            sides = np.subtract(*(self._in_own_units(end, forecast.row_tasks) for end in ends)) / 2
        for output, place in self.ruled.items():
            spread = self.rules.spreads[self.rules.columns[place]]
            variances[:, place] = np.fmax(
                spread if sides is None else sides[:, output], spread / 1e4
            )
        return variances**2

    def _tables(self, forecast: Forecast, values: Floats) -> Iterator[tuple[Floats, Floats, Mask]]:
        """What the rules are given, twice, with the cells that each time settles.

        A gap goes by its row's known targets, and a known target by the features alone.
        """
        predicted, variances = self._as_columns(values, forecast.given), self.variances(forecast)
        is_gap = np.isnan(forecast.given)
        yield np.where(is_gap, predicted, forecast.given), variances * is_gap, is_gap
        if (is_known := ~is_gap & (variances > 0)).any():
            yield np.where(is_gap, np.nan, predicted), variances, is_known

    def _as_columns(self, table: Floats, given: Floats) -> Floats:
        """The outputs in the rules' columns, beside the given features."""
        columns = given.copy()
        columns[:, list(self.ruled.values())] = table[:, list(self.ruled)]
        return columns

    def _put(self, table: Floats, columns: Floats, cells: Mask) -> None:
        outputs = self.task_set.outputs
        for output, place in self.ruled.items():
            # Of a target with several tasks, the rules can say only that it does not apply.
            is_part = outputs[output].column != outputs[output].name
            rows = cells[:, place] & (np.isnan(columns[:, place]) | (not is_part))
            table[rows, output] = columns[rows, place]

    def values(self, forecast: Forecast, *, medians: bool = False) -> Floats:
        """Each cell's expected value, or its median. A cell that does not apply is NaN."""
        return self.obeying(forecast, self.unruled(forecast, medians=medians))[0]

    def obeying(self, forecast: Forecast, values: Floats) -> tuple[Floats, Mask]:
        """The values under the rules, and which of them the rules determine."""
        if not self.rules:
            return values, np.zeros(values.shape, dtype=bool)
        obeyed, slacks = values.copy(), np.full_like(values, np.nan)
        for columns, variances, cells in self._tables(forecast, values):
            columns, slack = self.rules.obey(columns, variances)
            self._put(obeyed, columns, cells)
            self._put(slacks, slack, cells)
        return obeyed, ~np.isnan(slacks)

    def margins(self, forecast: Forecast, coverage: float) -> Floats:
        """(2, rows, outputs): from the centres to the ends. Too few labels make them infinite."""
        return Doubt.margins(self.doubts(forecast), coverage, forecast.centres.shape)

    def ends(self, forecast: Forecast, coverage: float) -> Floats:
        """(2, rows, outputs): the intervals, with NaN where there is none."""
        ends = forecast.centres + self.margins(forecast, coverage)
        ends[np.isinf(ends)] = np.nan
        for task, cells in self._columns(forecast.centres, forecast.row_tasks):
            ends[0][cells] = np.maximum(ends[0][cells], self.targets.floor(task))
        values = self.unruled(forecast)
        for end, outermost in zip(ends, (np.minimum, np.maximum), strict=True):
            end[:] = outermost(self._in_own_units(end, forecast.row_tasks), values)
        if self.rules:
            around = [self._as_columns(end, forecast.given) for end in ends]
            for columns, variances, cells in self._tables(forecast, values):
                for end, found in zip(
                    ends, self.rules.narrow(columns, variances, *around), strict=True
                ):
                    self._put(end, found, cells)
        return ends
