"""Pairs of tasks that depend on each other though they hardly correlate.

Only FSIC's narrow grid sees most curves, and it is too large for many tasks at once. So all pairs
are first tested through polynomials of their ranks, and Φ is measured for those that pass.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander
from scipy.special import stdtr
from scipy.stats import false_discovery_control, rankdata

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.base.effective_rows import design_effects
from mtlcore.base.errors import DataError, count
from mtlcore.base.labels import fair_rows
from mtlcore.base.links import Links
from mtlcore.base.stages import Work, stage
from mtlcore.base.wording import fixed
from mtlcore.fsic.criterion import Fences, dependence
from mtlcore.models.fitting import Fit
from mtlcore.study.dependence import why_no_labels, without_skill
from mtlcore.validation.experiment import Experiment

LEAST_PHI, MOST_CORRELATION = 0.05, 0.4
MOST_MEASURED = 500
_DEGREE = 4
_CHANCE = 0.05
# Predictions with this share of their labels' spread can explain 1% of the variance.
_FLAT = 0.1
_FEWEST_ROWS, _MOST_ROWS = 30, 1500


class CurvedPair(NamedTuple):
    """`other` is more nearly a function of `task` than the reverse."""

    task: int
    other: int
    n: int
    phi: float
    correlation: float


@dataclass(frozen=True, eq=False)
class CurvedPairs:
    """The pairs whose Φ is high while their correlation is low. Printing it gives the finding.

    Attributes
    ----------
    finding : str
        How many such pairs there are, and the starkest.
    note : str
        The rows that were used, and anything that was left out.

    Examples
    --------
    >>> import mtlcore
    >>> data, _ = mtlcore.make_tasks(n_tasks=3, n_clusters=1, n_features=3)
    >>> print(mtlcore.run_study({}, data).curved_pairs())
    The measurements show no pair whose Φ is high while its correlation is low.
    """

    finding: str
    note: str
    pairs: list[CurvedPair]
    names: list[str]
    scales: list[str]
    values: Floats

    def __repr__(self) -> str:
        return self.finding

    def table(self) -> pd.DataFrame:
        """List the pairs, the starkest first.

        Returns
        -------
        DataFrame with a row for each pair
            `task` and `other` are the pair, and `n` counts the rows that were used. `phi` is FSIC
            on the grid at width 0.5, and `correlation` is Pearson's.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, link="nonlinear", noise=0.2)
        >>> mtlcore.run_study({}, data).curved_pairs().table()[["task", "other", "n"]]
          task other     n
        0   t1    t2  1000
        """
        table = pd.DataFrame(self.pairs, columns=list(CurvedPair._fields))
        return table.assign(**{
            side: [self.names[task] for task in table[side]] for side in ("task", "other")
        })  # fmt: skip

    def points(self, pair: CurvedPair) -> Floats:
        """The pair's values, without far outliers."""
        both = self.values[:, [pair.task, pair.other]]
        both = both[~np.isnan(both).any(axis=1)]
        return both[~Fences.fit(both).outside(both)]


@stage
def curved_measurements(work: Work, experiment: Experiment) -> CurvedPairs:
    """Among all labels but those of test rows, on the scale that models fit."""
    dataset, labels = experiment.dataset, experiment.labels
    if reason := why_no_labels(dataset):
        raise DataError(f"{reason} Ask for the curved pairs of the predictions instead.")
    is_kept = np.ones(labels.shape[0], dtype=bool)
    if dataset.originals is not None:  # A repeated row is no further evidence.
        is_kept = dataset.originals == np.arange(len(is_kept))
    is_kept[experiment.test.labelled_rows] = False
    labels = labels.select(is_kept[labels.rows])
    rows = fair_rows(labels, _MOST_ROWS, np.random.default_rng(experiment.seed))
    return _search(work, experiment, labels.on_rows(rows).to_dense(), rows, "measurements", "")


@stage
def curved_predictions(fit: Fit) -> CurvedPairs:
    """Among the predictions of a fit that refines nothing."""
    # Φ ignores scale, so it would take the ripples of a nearly flat model for a curve.
    least = _FLAT * np.sqrt(np.nan_to_num(fit.experiment.train.task_variances()))
    is_weak = without_skill(fit) | (fit.sample().std(axis=0) <= least)
    values = np.where(is_weak, np.nan, fit.sample())
    note = f" Tasks left out because their models have no skill: {is_weak.sum()}." * any(is_weak)
    rows = fit.experiment.sample_rows()
    return _search(fit.work, fit.experiment, values, rows, "predictions", note)


def _search(
    work: Work, experiment: Experiment, Y: Floats, rows: Indices, subject: str, note: str
) -> CurvedPairs:
    dataset, names = experiment.dataset, experiment.dataset.task_names
    work.progress("Looking for curves", 0)
    # A target's classes depend on each other by definition, as do an angle's sine and cosine.
    is_pair = dataset.task_columns[:, None] < dataset.task_columns
    has = ~np.isnan(Y) * 1.0
    is_tested = is_pair & (has.T @ has >= _FEWEST_ROWS)
    links = dataset.links and dataset.links.take(rows)
    candidates = _screen(Y, is_tested, links) if is_tested.any() else []
    pairs = []
    for number, (task, other, of_ranks) in enumerate(candidates[:MOST_MEASURED]):
        work.progress("Measuring each curve", number / min(len(candidates), MOST_MEASURED))
        both = Y[:, [task, other]][has[:, task] * has[:, other] > 0]
        if np.ptp(both, axis=0).all() and abs(r := np.corrcoef(both.T)[0, 1]) <= MOST_CORRELATION:
            phi = dependence(both, "grid")[0, 1]
            # Φ is on the scale of r². The ranks tell if an outlier alone has brought r down.
            if phi >= max(LEAST_PHI, 2 * r**2, 2 * of_ranks**2):
                pairs.append(CurvedPair(task, other, len(both), float(phi), float(r)))
    pairs.sort(key=lambda pair: pair.correlation**2 - pair.phi)

    finding = f"The {subject} show no pair whose Φ is high while its correlation is low."
    if not is_tested.any():
        finding = f"No two tasks have {subject} to compare on {_FEWEST_ROWS} or more rows."
    elif pairs:
        first, at_least = pairs[0], "at least " * (len(candidates) > MOST_MEASURED)
        finding = (
            f"The {subject} show {at_least}{count(len(pairs), 'curved pair')} that a correlation "
            f"matrix would miss. {names[first.task]!r} and {names[first.other]!r} have "
            f"Φ = {fixed(first.phi)}, though their correlation is {fixed(first.correlation)}."
        )
    note = f"{count(is_tested.sum(), 'pair')} tested, on up to {count(len(Y), 'row')}.{note}"
    if pairs and subject == "predictions":
        note += " These pairs describe the models. Features with few values show as clumps."
    if len(candidates) > MOST_MEASURED:
        note += (
            f" Of the {len(candidates):,} pairs that seem curved, only the {MOST_MEASURED} "
            "strongest were measured."
        )
    return CurvedPairs(finding, note, pairs, names, [task.scale for task in dataset.tasks], Y)


def _rank_polynomials(column: Floats) -> Floats:
    """(rows, degrees): uncorrelated z-scores, with 0 in gaps and beyond what few values allow."""
    terms, known = np.zeros((len(column), _DEGREE)), ~np.isnan(column)
    if degree := max(min(_DEGREE, len(np.unique(column[known])) - 1), 0):
        ranks = (2 * rankdata(column[known]) - 1) / known.sum() - 1
        basis, triangle = np.linalg.qr(legvander(ranks, degree))
        terms[known, :degree] = (basis * np.sign(np.diag(triangle)))[:, 1:] * np.sqrt(known.sum())
    return terms


def _screen(Y: Floats, is_tested: Mask, links: Links | None) -> list[tuple[int, int, float]]:
    """The pairs that are curved beyond chance, strongest first, with their ranks' correlation."""
    n_tasks, pairs = Y.shape[1], np.argwhere(is_tested)
    terms = np.hstack([_rank_polynomials(column) for column in Y.T]).astype(np.float32)
    has = (~np.isnan(Y)).astype(np.float32)

    def of_pairs(matrix: Floats) -> Floats:
        """(pairs, the first's degrees, the second's), from a matrix of terms or of tasks."""
        shape = n_tasks, len(matrix) // n_tasks, n_tasks, matrix.shape[1] // n_tasks
        return matrix.reshape(shape)[pairs[:, 0], :, pairs[:, 1], :]

    n, sums, squares = of_pairs(has.T @ has), terms.T @ has, terms**2
    means = of_pairs(sums) / n, of_pairs(sums.T) / n
    moments = squares.T @ has
    variances = (of_pairs(moments) / n - means[0] ** 2) * (of_pairs(moments.T) / n - means[1] ** 2)
    covariances = of_pairs(terms.T @ terms) / n - means[0] * means[1]
    variances = np.maximum(variances, 1e-3)
    correlations = covariances / np.sqrt(variances)
    # With the products' own mean square, k rows can give a score of √k at most. So a few joint
    # extremes, as sparse counts have, are no evidence.
    scores = covariances / np.sqrt(np.maximum(variances, of_pairs(squares.T @ squares) / n))
    if links:
        with_gaps = np.where(has.repeat(_DEGREE, axis=1) > 0, terms.astype(float), np.nan)
        n = n / of_pairs(design_effects(with_gaps, links))
    scores = np.abs(scores) * np.sqrt(n)
    of_ranks = correlations[:, 0, 0].copy()
    scores[:, 0, 0] = correlations[:, 0, 0] = 0
    best = np.arange(len(pairs)), scores.reshape(len(pairs), -1).argmax(axis=1)
    scores, n = (
        np.broadcast_to(each, scores.shape).reshape(len(pairs), -1) for each in (scores, n)
    )
    chances = 2 * (_DEGREE**2 - 1) * stdtr(np.maximum(n[best] - 2, 1), -scores[best])
    strengths = np.sum(correlations**2, axis=(1, 2)) - of_ranks**2
    chances[(np.abs(of_ranks) > MOST_CORRELATION) | (strengths < 0)] = 1
    found = np.flatnonzero(false_discovery_control(chances.clip(0, 1)) <= _CHANCE)
    # The task that enters by the higher power is the curve's argument.
    is_reversed = np.less(*np.divmod(best[1], _DEGREE))
    pairs[is_reversed] = pairs[is_reversed, ::-1]
    return [(*pairs[at].tolist(), of_ranks[at]) for at in found[np.argsort(-strengths[found])]]
