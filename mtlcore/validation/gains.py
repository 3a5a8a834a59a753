"""The one statistic behind every sentence, chart and table: a bounded gain with its interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.stats import t as student_t

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.base.labels import Labels
from mtlcore.base.metrics import METRICS, Metric
from mtlcore.base.wording import signed
from mtlcore.data.dataset import Dataset
from mtlcore.validation.experiment import metrics_of

Outcome = Literal["better", "worse", "negligible", "unclear"]

METRIC_NAMES = {"mse": "MSE", "tau": "Kendall's τ", "auc": "AUC"}
_UNITS = {"mse": "% of MSE", "tau": "points of τ", "auc": "points of AUC"}

# Errors below these are as good as none: a share of the variance, and one of the pairs.
_LEAST_MSE, _LEAST_MISORDERED = 1e-6, 0.01
# How far the best and the worst task may stand from the next, in the overall gain.
_MOST_APART = 10


def metric_names(dataset: Dataset) -> list[str]:
    """What each task is scored by, with its scale."""
    return [
        METRIC_NAMES[metric] + f" of {task.scale}" * bool(task.scale and metric == "mse")
        for task, metric in zip(dataset.tasks, metrics_of(dataset), strict=True)
    ]


def task_scores(labels: Labels, predicted: Floats, metrics: Sequence[Metric]) -> Floats:
    """Each task's score for one prediction a cell; NaN where its labels allow none."""
    scores = labels.task_means((labels.values - predicted) ** 2)
    for task, (metric, cells) in enumerate(zip(metrics, labels.task_slices(), strict=True)):
        if metric != "mse":
            has_pairs = cells.stop - cells.start > 1
            scores[task] = (
                METRICS[metric](labels.values[cells], predicted[cells]) if has_pairs else np.nan
            )
    return scores


def mean_over_splits(scores: Floats, weights: Floats) -> Floats:
    """Each task's mean of its scores (splits × tasks) that are known."""
    weights = np.where(np.isnan(scores), 0, weights)
    totals = weights.sum(axis=0)
    return np.nansum(scores * weights, axis=0) / np.where(totals > 0, totals, np.nan)


def overlap_of(n_trained: float, n_tested: float, n_labels: int) -> float:
    """What splits of one table have in common: the variance of a mean over J is s² (1/J + this).

    Nadeau and Bengio's test / rest is for splits that train on all the rest. Small draws from
    many labels share less. Each side then overlaps by its share of the labels, and adds variance
    in inverse proportion to its size, which gives the harmonic mean of the two shares.
    """
    harmonic = 2 * n_trained * n_tested / (n_trained + n_tested) / n_labels
    return min(n_tested / max(n_labels - n_tested, 1), harmonic)


class Interval(NamedTuple):
    """A gain, and half its 95% interval."""

    mean: float
    margin: float

    @property
    def is_gain(self) -> bool:
        return self.mean > self.margin

    def __str__(self) -> str:
        margin = f" ± {self.margin:.1f}" if np.isfinite(self.margin) else ""
        return signed(self.mean) + margin


@dataclass(frozen=True, eq=False)
class Gains:
    """Two methods' mean scores for each task, and the second one's gains over the first."""

    unit: str
    before: Floats
    after: Floats
    per_task: Floats
    margins: Floats
    overall: Interval
    standard_error: float

    def __str__(self) -> str:
        return f"{self.overall} {self.unit}"

    @property
    def least(self) -> float:
        """The smallest gain that matters."""
        return 1.0 if self.unit.startswith("%") else 0.5

    @property
    def outcome(self) -> Outcome:
        mean, margin = self.overall
        if abs(mean) > margin and abs(mean) >= self.least:
            return "better" if mean > 0 else "worse"
        return "negligible" if abs(mean) > margin or abs(mean) + margin < self.least else "unclear"


@dataclass(frozen=True, eq=False)
class Scoring:
    """How scores (splits × tasks) become gains.

    Attributes
    ----------
    pooled : whether the tasks measure one quantity, so that every label counts alike.
    counts, weights : each score's number of labels, and its weight among the splits.
    overlap : from `overlap_of`, or 0 for separate parts of one test.
    is_constant : the tasks whose labels never vary. Any error on them is rounding, and not scored.
    """

    metrics: tuple[Metric, ...]
    pooled: bool
    counts: Indices
    weights: Floats
    variances: Floats
    overlap: float
    is_constant: Mask | bool = False

    @classmethod
    def of(
        cls, dataset: Dataset, counts: Indices, variances: Floats, overlap: float = 0
    ) -> "Scoring":
        pooled, weights = dataset.is_one_quantity, counts.astype(float)
        is_constant = ~dataset.labels.varying_tasks() & (not pooled)
        variances = np.nan_to_num(variances)
        return cls(metrics_of(dataset), pooled, counts, weights, variances, overlap, is_constant)

    @property
    def unit(self) -> str:
        return _UNITS[self.metrics[0]] if len(set(self.metrics)) == 1 else "% of error"

    def gains(self, before: Floats, after: Floats) -> Gains:
        """Gains between the mean scores, with intervals from leaving out each split in turn."""
        is_known = ~(np.isnan(before + after) | self.is_constant)
        before, after = (np.where(is_known, each, np.nan) for each in (before, after))
        gains = self._on_splits(before, after, np.ones(len(before), dtype=bool))
        scored = np.column_stack([is_known, is_known.any(axis=1)])
        errors, n_splits = np.full(len(gains), np.inf), scored.sum(axis=0)
        if (enough := n_splits > 1).any():
            others = ~np.eye(len(before), dtype=bool)
            without = np.array([self._on_splits(before, after, splits) for splits in others])
            n = n_splits[enough]
            variance = np.var(without[:, enough], axis=0, where=scored[:, enough]) * n * (n - 1)
            errors[enough] = np.sqrt(variance * (1 / n + self.overlap))
        margins = student_t.ppf(0.975, np.maximum(n_splits - 1, 1)) * errors
        first, second = (mean_over_splits(each, self.weights) for each in (before, after))
        overall = Interval(float(gains[-1]), float(margins[-1]))
        return Gains(self.unit, first, second, gains[:-1], margins[:-1], overall, errors[-1])

    def _on_splits(self, before: Floats, after: Floats, splits: Mask) -> Floats:
        """Each task's gain, and then the overall one."""
        means = np.array(
            [mean_over_splits(s[splits], self.weights[splits]) for s in (before, after)]
        )
        gains = self._between(means, np.array(self.metrics), self.variances)
        if not (known := ~np.isnan(gains)).any():
            return np.append(gains, np.nan)
        if self.pooled:
            shares = self.counts[splits].sum(axis=0)[known]
            pooled = np.average(means[:, known], axis=1, weights=shares, keepdims=True)
            return np.append(
                gains, self._between(pooled, np.array(self.metrics[:1]), self.variances.mean())
            )
        ordered = np.sort(gains[known])
        if len(ordered) > 2:
            ordered = ordered.clip(ordered[1] - _MOST_APART, ordered[-2] + _MOST_APART)
        return np.append(gains, ordered.mean())

    def _between(self, scores: Floats, metrics: Indices, variances: Floats) -> Floats:
        """The points added, or the share of the larger error that the other avoids."""
        if not self.unit.startswith("%"):
            return 100 * (scores[1] - scores[0])
        is_mse = metrics == "mse"
        errors = np.where(is_mse, scores, (1 - scores) / np.where(metrics == "tau", 2, 1))
        floors = np.where(is_mse, _LEAST_MSE * variances, _LEAST_MISORDERED)
        larger = np.maximum(errors.max(axis=0), np.maximum(floors, 1e-300))
        return 100 * (errors[0] - errors[1]) / larger
