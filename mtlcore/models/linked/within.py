"""A second opinion on a gap: the blend, on what the subjects' levels and drifts leave.

The process has one smooth curve, and relates a few outcomes in a line. The blend finds steps,
interactions and curved relations between all outcomes, but must be given independent rows.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mtlcore.base.arrays import Floats
from mtlcore.base.labels import Labels, fair_rows
from mtlcore.base.solving import Progress
from mtlcore.base.splitters import Subjects
from mtlcore.models.joint.model import JointModel
from mtlcore.models.linked.outcomes import LinkedOutcomes, LinkedRows, Opinion, held_out_together

FitBlend = Callable[[Floats, Labels, Progress], JointModel]

_MOST_ROWS, _FEWEST_LABELS = 5000, 50
# It can only explain noise, which must be so much of what a row's neighbours leave.
_LEAST_NOISE = 0.4
_LEAST_GAIN = 0.02


@dataclass(frozen=True, eq=False)
class WithinBlend:
    """Each array has an entry for each task.

    Attributes
    ----------
    weights : the blend's, beside the process.
    shares : how much of the process's squared error is then left.
    usual : the variance that a row's neighbours leave, where those two were measured. Deep in an
        outage it is larger, and the blend has less to say.
    """

    blend: JointModel
    weights: Floats
    shares: Floats
    usual: Floats

    @classmethod
    def fit(
        cls, fit_blend: FitBlend, sets: list[LinkedOutcomes], rows: LinkedRows,
        rng: np.random.Generator, progress: Progress,
    ) -> "WithinBlend | None":  # fmt: skip
        """None unless it gains on held-out labels."""
        opinion, noise = Opinion.blank(rows.Y.shape), np.zeros(rows.Y.shape[1])
        for each in sets:
            opinion.put(each.tasks, each.predict(rows, None, progress))
            noise[each.tasks] = np.diag(each.process.covariance.noise)
        usual = np.median(opinion.row_variances, axis=0)
        labels = Labels.from_dense(_without_states(rows.Y, opinion))
        if not (noise > _LEAST_NOISE * usual)[labels.counts >= _FEWEST_LABELS].any():
            return None
        kept = fair_rows(labels, _MOST_ROWS, rng)
        labels = labels.under(Subjects(held_out_together(rows.links, 1, rng))).on_rows(kept)
        blend = fit_blend(rows.X[kept], labels, progress)
        theirs = blend.held_out_gaps(rows.X[kept], labels.to_dense()) + opinion.states[kept]
        ours = np.full_like(theirs, np.nan)
        for each in sets:
            ours[:, each.tasks] = each.held_out(rows, rng)[kept]
        is_tried = ~np.isnan(theirs + ours + rows.Y[kept])
        steps, misses = np.where(is_tried, [theirs - ours, rows.Y[kept] - ours], 0)
        weights = (np.sum(steps * misses, axis=0) / (np.sum(steps**2, axis=0) + 1e-12)).clip(0, 1)
        shares = np.sum((misses - weights * steps) ** 2, axis=0) / (np.sum(misses**2, 0) + 1e-12)
        weights *= (shares < 1 - _LEAST_GAIN) & (is_tried.sum(axis=0) >= _FEWEST_LABELS)
        for each in sets:  # The intervals already allow for what the process's trees gain.
            shares[each.tasks] /= [calibration.share for calibration in each.calibrations]
        shares = np.where(weights > 0, np.minimum(shares, 1), 1)
        return cls(blend, weights, shares, usual) if weights.any() else None

    def frozen(self) -> "WithinBlend":
        return WithinBlend(self.blend.frozen(), self.weights, self.shares, self.usual)

    def improve(self, opinion: Opinion, rows: LinkedRows, progress: Progress) -> None:
        """Move the gaps of the process's opinion towards the blend's."""
        is_gap = np.isnan(rows.Y) & (self.weights > 0)
        own = np.flatnonzero(is_gap.any(axis=1))
        known = _without_states(rows.Y, opinion)[own]
        theirs = self.blend.predict_given(rows.X[own], known, progress)[0] + opinion.states[own]
        say = is_gap[own] * np.minimum(1.5 * self.usual / opinion.row_variances[own], 1)
        opinion.means[own] += say * self.weights * (theirs - opinion.means[own])
        opinion.variances[own] *= 1 - say * (1 - self.shares)


def _without_states(Y: Floats, opinion: Opinion) -> Floats:
    """Rounded, so that the blend knows its training rows again."""
    return (Y - opinion.states).round(5)
