"""The model of a table whose rows belong together, as a model file holds it."""

from typing import NamedTuple

import msgspec
import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices, Mask, some_columns
from mtlcore.base.labels import Labels, Scaling
from mtlcore.base.links import Links, copied_within, steady_columns
from mtlcore.base.parts import Part
from mtlcore.base.solving import Progress, no_progress, part_of
from mtlcore.base.warps import Warp
from mtlcore.models.joint.model import JointModel, fingerprints, related_sets
from mtlcore.models.linked.hiding import sample_units
from mtlcore.models.linked.memory import Memory
from mtlcore.models.linked.outcomes import LinkedOutcomes, LinkedRows, Opinion
from mtlcore.models.linked.within import FitBlend, WithinBlend
from mtlcore.validation.intervals import Doubt, Errors

MOST_OUTCOMES_TOGETHER = 12
_MOST_ROWS_FOR_A_SECOND_BLEND = 200_000
# A copied value has no error but that of rounding.
_EXACT, _ROUNDING = Errors(np.ones(1000)), 1e-10


class Linking(NamedTuple):
    """What a study knows of its training rows, besides their features and labels.

    Attributes
    ----------
    inputs, features : the columns of X that the blend has used, and those that the process may.
    columns : a number for each task, which the classes of one target have in common.
    remembers : whether the subjects are groups, whose effects a model file may hold.
    """

    links: Links
    inputs: Indices
    features: Indices
    columns: Indices
    remembers: bool
    warps: list[Warp] | None
    fit_blend: FitBlend


class LinkedModel(Part, frozen=True, tag="linked"):
    """Predicts a row from its subject's other rows too, or by the blend if it has none.

    Attributes
    ----------
    alone, inputs : the blend, and the features that it takes.
    columns, features : the features that the sets take, and their scaling.
    to_curve : for each task, how far a new subject's prediction moves from the blend to the curve.
    steady : the tasks that are constant within subjects. They are in no set.
    groups, last_times, memories : the keys of the subjects that it remembers, the time of each
        one's last row, and each set's memory.
    within : the blend on what the levels and drifts leave, if it gains.
    n_groups : where the tasks are the groups of its one target, how many there are.
    history : the labelled training rows. A stored model has none.
    """

    alone: JointModel
    inputs: Indices
    columns: Indices
    features: Scaling
    to_curve: Floats
    steady: Indices
    sets: list[LinkedOutcomes]
    groups: Indices
    last_times: Floats
    memories: list[Memory]
    history: LinkedRows | None = None
    within: WithinBlend | None = None
    n_groups: int = 0

    @classmethod
    def fit(
        cls, alone: JointModel, X: Floats, labels: Labels, linking: Linking, shared: bool,
        rng: np.random.Generator, progress: Progress,
    ) -> "LinkedModel":  # fmt: skip
        links, targets, Y = linking.links, alone.targets, labels.to_dense()
        chosen = some_columns(X, linking.features)
        features = Scaling.of_columns(chosen)
        rows = LinkedRows(features.apply(chosen), targets.apply(Y), links)
        history = rows.take(labels.labelled_rows)
        sample = rows.take(sampled := sample_units(links, labels.labelled_rows, rng))
        judged = np.intersect1d(sampled, labels.labelled_rows)
        blend = alone.as_new(some_columns(X[judged], linking.inputs), Y[judged], no_progress)
        is_steady = steady_columns(history.Y, history.links.series) & (links.subjects is not None)
        tasks = np.flatnonzero(Labels.from_dense(sample.Y).varying_tasks() & ~is_steady)
        places, last = _remembered(history.links, linking.remembers)
        times = np.zeros(len(last)) if history.links.times is None else history.links.times[last]
        groups = _keys(history.links, "subjects")[last]
        model = cls(
            alone, linking.inputs, linking.features, features, np.zeros(labels.n_tasks),
            np.flatnonzero(is_steady), [], groups, times, [], history,
        )  # fmt: skip
        warps = [
            linking.warps[task].standardised(*scaling) if linking.warps else None
            for task, scaling in enumerate(zip(targets.mean, targets.scale, strict=True))
        ]
        parts = related_sets(labels, tasks, targets, MOST_OUTCOMES_TOGETHER, rng)
        for number, own in enumerate(filter(len, parts)):
            step = part_of(progress, "Learning from linked rows", number, len(parts))
            known, scales = sample._replace(Y=sample.Y[:, own]), [warps[task] for task in own]
            fitted = LinkedOutcomes.fit(own, known, shared, scales, linking.columns[own], rng, step)
            model.sets.append(fitted)
            if links.subjects is not None:
                model.to_curve[own] = fitted.curve_weights(rows.take(judged), blend)
            if len(last):
                known = history._replace(Y=history.Y[:, own])
                model.memories.append(Memory.of(fitted.process, known, places, last))
        if len(history.Y) > _MOST_ROWS_FOR_A_SECOND_BLEND:
            return model
        within = WithinBlend.fit(linking.fit_blend, model.sets, sample, rng, progress)
        return msgspec.structs.replace(model, within=within)

    @property
    def n_tasks(self) -> int:
        return self.alone.n_tasks

    def frozen(self) -> "LinkedModel":
        within = self.within and self.within.frozen()
        return msgspec.structs.replace(self, alone=self.alone.frozen(), within=within, history=None)

    def forgetful(self) -> "LinkedModel":
        """The same model, which goes only by the rows that it is given."""
        return msgspec.structs.replace(self, groups=self.groups[:0], history=None)

    def predict(self, X: Floats) -> Floats:
        """For new subjects."""
        return self._towards_curve(X, self.alone.predict(self.for_blend(X)))

    def _towards_curve(self, X: Floats, values: Floats) -> Floats:
        """The blend's kernel takes a subject's rows for independent, and the curve's does not."""
        targets, moved = self.alone.targets, self.alone.targets.apply(values)
        for each in self.sets if len(X) else ():
            curve = each.process.curve(self._for_sets(X))
            is_number = [calibration.errors.codes is None for calibration in each.calibrations]
            moved[:, each.tasks] += (
                self.to_curve[each.tasks] * is_number * (curve - moved[:, each.tasks])
            )
        return targets.invert(moved)

    def in_every_group(self, X: Floats) -> Floats:
        """(rows, groups): the one target's curve, with each group's lasting effects."""
        scores, Z = np.zeros((len(X), self.n_groups)), self._for_sets(X)
        for each, memory in zip(self.sets, self.memories, strict=True):
            scores += each.process.curve(Z)
            own, loadings = self.groups >= 0, each.process.covariance.loadings(Z)
            scores[:, self.groups[own]] += loadings[:, :, 0] @ memory.effects[own, :, 0].T
        return self.alone.targets.invert(scores)

    def for_blend(self, X: Floats) -> Floats:
        return some_columns(X, self.inputs)

    def _for_sets(self, X: Floats) -> Floats:
        return self.features.apply(some_columns(X, self.columns))

    def predict_linked(
        self, X: Floats, known: Floats | None, links: Links, progress: Progress
    ) -> tuple[Floats, tuple[Doubt, ...]]:
        """Each cell from all other cells of these rows, and of their subjects' training rows."""
        targets = self.alone.targets
        known = np.full((len(X), self.n_tasks), np.nan) if known is None else known
        values, doubt = self._from_linked_rows(*self._in_context(X, known, links), len(X), progress)
        is_left, values = np.isnan(values), targets.invert(values)
        left = np.flatnonzero(is_left.any(axis=1))
        found, doubts = self.alone.predict_given(self.for_blend(X[left]), known[left], progress)
        is_blank = np.isnan(known[left]).all(axis=1)
        found[is_blank] = self._towards_curve(X[left[is_blank]], found[is_blank])
        values[left] = np.where(is_left[left], found, values[left])
        if len(self.steady) and len(left):  # A subject with no value gets one for all its rows.
            cells = np.ix_(left, self.steady)
            means = pd.DataFrame(values[cells]).groupby(links.series[left]).transform("mean")
            values[cells] = np.where(is_left[cells], means, values[cells])
        return values, (*(each.placed(left, is_left) for each in doubts), doubt)

    def knows(self, X: Floats, known: Floats | None, links: Links) -> Mask:
        """The rows for which it has other rows to go by, or a memory."""
        known = np.full((len(X), self.n_tasks), np.nan) if known is None else known
        return _is_linked(*self._in_context(X, known, links))[: len(X)]

    def _from_linked_rows(
        self, rows: LinkedRows, places: Indices, n_wanted: int, progress: Progress
    ) -> tuple[Floats, Doubt]:
        """The first rows' z-scores, with NaN where the blend must answer."""
        wanted, errors = rows.take(np.arange(n_wanted)), [_EXACT] * self.n_tasks
        opinion, is_linked = Opinion.blank(wanted.Y.shape), _is_linked(rows, places)[:n_wanted]
        for number, each in enumerate(self.sets if is_linked.any() else ()):
            recalled, step = None, part_of(progress, "Predicting", number, len(self.sets))
            if (places >= 0).any():
                recalled = self.memories[number].recall(each.process, rows.X, places)
            opinion.put(each.tasks, each.predict(rows, recalled, step))
        if self.within and is_linked.any():
            self.within.improve(opinion, wanted, progress)
        values, spreads = np.full((2, n_wanted, self.n_tasks), np.nan)
        for each in self.sets:
            for task, calibration in zip(each.tasks, each.calibrations, strict=True):
                errors[task], cells = calibration.errors, (is_linked, task)
                values[cells] = errors[task].values(opinion.means[cells])
                spreads[cells] = errors[task].spreads(opinion.variances[cells])
        if len(self.steady):
            copied = copied_within(rows.Y[:, self.steady], rows.links.series)[:n_wanted]
            values[:, self.steady], spreads[:, self.steady] = copied, _ROUNDING + 0 * copied
        return values, Doubt.tilted(
            errors, spreads * self.alone.targets.scale, np.nan_to_num(values)
        )

    def _in_context(self, X: Floats, known: Floats, links: Links) -> tuple[LinkedRows, Indices]:
        """The rows and, below them, what else is known of their subjects; and whom it recalls.

        A group's memory serves where none of its training rows is at hand. Without time it serves
        for all new rows, so that a stored model gives the same.
        """
        X = self._for_sets(X)
        rows, is_at_hand = LinkedRows(X, self.alone.targets.apply(known), links), None
        if (history := self.history) is not None:
            is_given, units = _identities(history).isin(_identities(rows)), _keys(history.links)
            by_memory = len(self.groups) and links.times is None
            is_needed = np.isin(units, units[is_given] if by_memory else _keys(links))
            rows = rows.stack(history.take(is_needed & ~is_given))
            is_at_hand = np.isin(_keys(rows.links), units[is_needed])
        places = pd.Index(self.groups).get_indexer(_keys(rows.links, "subjects"))
        if is_at_hand is not None:
            places[is_at_hand] = -1
        if rows.links.times is None or places.max() < 0:
            return rows, places
        is_earlier = (rows.links.times <= self.last_times[places]) & ~np.isnan(rows.Y).all(axis=1)
        places[np.isin(places, places[is_earlier])] = -1
        recalled, first = np.unique(places, return_index=True)
        recalled, first = recalled[recalled >= 0], first[recalled >= 0]
        latest = np.full((len(first), self.n_tasks), np.nan)
        for each, memory in zip(self.sets, self.memories, strict=True):
            latest[:, each.tasks] = memory.latest[recalled]
        own = rows.links.take(first)
        own = Links(own.subjects, own.outer, self.last_times[recalled])
        return rows.stack(LinkedRows(0 * rows.X[first], latest, own)), np.append(places, recalled)


def _keys(links: Links, of: str = "units") -> Indices:
    """As in every table, unlike the numbers in `Links.units` and `Links.series`."""
    keys = links.outer if of == "units" and links.outer is not None else links.subjects
    return np.zeros(len(links), dtype=np.intp) if keys is None else keys


def _remembered(links: Links, remembers: bool) -> tuple[Indices, Indices]:
    """Each row's place among the subjects to remember, and each of those subjects' last row."""
    if not remembers:
        return np.arange(0), np.arange(0)
    places = np.unique(_keys(links, "subjects"), return_inverse=True)[1]
    times = np.zeros(len(links)) if links.times is None else np.nan_to_num(links.times, nan=-np.inf)
    return places, pd.Series(times).groupby(places).idxmax().to_numpy()


def _identities(rows: LinkedRows) -> pd.Index:
    """What tells that a training row has come again. Of equal rows, each counts once."""
    times = rows.links.times
    # New rows may have other columns blank, so where there is a time it decides.
    cells = fingerprints(rows.X if times is None else np.nan_to_num(times)[:, None], rows.Y)
    cells += _keys(rows.links, "subjects")
    return pd.Index(cells + pd.Series(cells).groupby(cells).cumcount().to_numpy())


def _is_linked(rows: LinkedRows, places: Indices) -> Mask:
    """Whether a row's group is recalled, or another row of its unit has a label."""
    is_labelled, units = ~np.isnan(rows.Y).all(axis=1), rows.links.units
    return (np.bincount(units, is_labelled)[units] > is_labelled) | (places >= 0)
