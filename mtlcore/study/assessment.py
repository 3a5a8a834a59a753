"""How far a fit's predictions can be trusted: for new rows, for gaps, and in their intervals."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mtlcore.base.arrays import Floats, Mask, sample_rows
from mtlcore.base.errors import quote_names
from mtlcore.base.stages import stage
from mtlcore.base.wording import Finding, Tone, warning
from mtlcore.models.fitting import Fit
from mtlcore.models.joint.method import gap_patterns
from mtlcore.models.methods import METHODS
from mtlcore.study.gain_words import against
from mtlcore.study.held_out import HeldOutLabels
from mtlcore.study.protocol import Protocol
from mtlcore.validation.gains import Gains, Scoring, task_scores
from mtlcore.validation.intervals import Doubt, Errors, Probability

_MOST_HELPERS, _FEWEST_IN_A_PERIOD = 3, 10
_COMPARED_ROWS = 5000
_FEWEST_COMPARED = 10
# Rows differ where one side has the larger value in this share of the pairs.
_DIFFERENT = 0.62
_MOST_DIFFERENCES = 4


@dataclass(frozen=True, eq=False)
class Assessment:
    """A fit, and its procedure's predictions of held-out labels, as the protocol held them out."""

    fit: Fit
    held_out: HeldOutLabels
    protocol: Protocol

    @property
    def question(self) -> str:
        """What the held-out labels stand for, such as "new rows" or "a later time"."""
        return self.protocol.question(self.fit.experiment.dataset)

    def peers(self, task: int, *, completed: bool = False) -> HeldOutLabels:
        """The labels that speak for a task: its own, or all where the tasks are one quantity."""
        is_pooled = self.fit.experiment.dataset.is_one_quantity
        labels = self.completed if completed else self.held_out
        return labels if is_pooled else labels.of_task(task)

    def _misses(self, task: int, truth: Floats, predicted: Floats) -> Floats:
        as_modelled = self.fit.experiment.targets.as_modelled
        return as_modelled(task, truth) - as_modelled(task, predicted)

    def _errors(self, task: int, labels: HeldOutLabels) -> Errors:
        experiment = self.fit.experiment
        truth, centres = (
            experiment.targets.as_modelled(task, each) for each in (labels.truth, labels.as_new)
        )
        warp = experiment.targets.kind(task).warp if experiment.warps else None
        return Errors.of_predictions(truth, centres, 1.0, warp)

    @property
    def _quantities(self) -> range:
        dataset = self.fit.experiment.dataset
        return range(1 if dataset.is_one_quantity else len(dataset.tasks))

    @cached_property
    def errors(self) -> list[Errors]:
        """For each quantity, what sizes its intervals and calibrates its chance of yes."""
        found = []
        for task in self._quantities:
            labels, probability = self.peers(task), None
            if codes := self.fit.experiment.dataset.tasks[task].codes:
                scores = (labels.as_new - codes[0]) / np.ptp(codes)
                probability = Probability.fit(scores, labels.truth > codes[0])
            found.append(replace(self._errors(task, labels), probability=probability))
        return found

    @cached_property
    def completed(self) -> HeldOutLabels:
        """With every mean and level. A model without errors of its own has them for each part
        from the other parts' errors."""
        held_out, experiment = self.held_out, self.fit.experiment
        found = np.array(
            [[held_out.new_means, held_out.new_levels], [held_out.gap_means, held_out.gap_levels]]
        )
        if self.fit.links or not np.isnan(found).any():
            return held_out
        for task in self._quantities:
            is_peer = (held_out.tasks == task) | experiment.dataset.is_one_quantity
            warp = experiment.targets.kind(task).warp
            for part in np.unique(held_out.parts[is_peer]):
                cells = np.flatnonzero(is_peer & (held_out.parts == part))
                errors = self._errors(task, held_out.select(is_peer & (held_out.parts != part)))
                own = held_out.select(cells)
                doubt = Doubt([errors], np.ones((len(cells), 1))).widened(own.extra[:, None])
                for table, medians in zip(found, (own.as_new, own.as_gap), strict=True):
                    means, spreads = medians, doubt.spreads[:, 0]
                    if warp.bends and experiment.warps:
                        means = warp.mean(
                            warp.forward(medians), errors.deviation * spreads, errors.shift
                        )
                    levels = errors.levels(self._misses(task, own.truth, medians) / spreads)
                    table[:, cells] = np.where(
                        np.isnan(table[:, cells]), [means, levels], table[:, cells]
                    )
        (new_means, new_levels), (gap_means, gap_levels) = found
        return replace(
            held_out, new_means=new_means, new_levels=new_levels, gap_means=gap_means,
            gap_levels=gap_levels,
        )  # fmt: skip

    @property
    def uses_row(self) -> bool:
        """Whether a gap gains from its row's other targets, through the model or through a rule."""
        return (
            self.fit.uses_known
            or bool(self.fit.links)
            or bool((self.held_out.as_gap != self.held_out.as_new).any())
        )

    def coverages(self, coverage: float) -> tuple[Floats, Floats]:
        """The share of each task's labels that its intervals held: as new rows, and as gaps."""
        dataset, tried = self.fit.experiment.dataset, self.completed.tried_as_gaps()
        levels = (self.completed, self.completed.new_levels), (tried, tried.gap_levels)
        is_bounded = np.isfinite([each.ends(coverage)[1] for each in self.errors])
        new, gaps = (own.labels(dataset).task_means(each < coverage - 1e-9) for own, each in levels)
        return np.where(is_bounded, new, np.nan), np.where(is_bounded & self.has_gaps, gaps, np.nan)

    @cached_property
    def has_gaps(self) -> Mask:
        dataset = self.fit.experiment.dataset
        if dataset.task_set.are_groups and self.fit.links:
            return np.bincount(dataset.row_groups + 1)[1:] > dataset.labels.counts
        if not dataset.task_set.are_targets:
            return np.zeros(len(dataset.tasks), dtype=bool)
        n_closed = [dataset.does_not_apply(task.column).sum() for task in dataset.tasks]
        return dataset.labels.counts + n_closed < len(dataset.table)

    def _scores(self, labels: HeldOutLabels, predicted: Floats) -> Floats:
        experiment = self.fit.experiment
        cells = labels.labels(experiment.dataset)
        truth, predicted = (
            experiment.targets.cells_as_modelled(cells, each) for each in (labels.truth, predicted)
        )
        scores = task_scores(cells.with_values(truth), predicted, experiment.metrics)
        return np.where(self.has_gaps, scores, np.nan)

    def gap_gains(self, scoring: Scoring) -> Gains:
        """What the rows' other targets gain over the features alone."""
        tried = self.held_out.tried_as_gaps()
        parts = [tried.select(tried.parts == n) for n in np.unique(self.held_out.parts)]
        counts = np.array([np.bincount(each.tasks, minlength=len(self.has_gaps)) for each in parts])
        return replace(scoring, counts=counts, weights=counts.astype(float)).gains(
            np.array([self._scores(each, each.as_new) for each in parts]),
            np.array([self._scores(each, each.as_gap) for each in parts]),
        )

    def own_errors(self, *, of_gaps: bool = False) -> tuple[Floats, Floats]:
        """Each numeric task's RMSE in its own units, and its R², of the expected values."""
        dataset, held_out = self.fit.experiment.dataset, self.completed
        held_out = held_out.tried_as_gaps() if of_gaps else held_out
        labels, means = (
            held_out.labels(dataset),
            held_out.gap_means if of_gaps else held_out.new_means,
        )
        mse, variances = labels.task_means((labels.values - means) ** 2), labels.task_variances()
        if self.protocol.has_periods(dataset) and not of_gaps:
            # Knowing one period from another is no skill within the next.
            periods = pd.Series(labels.values).groupby([held_out.tasks, held_out.parts])
            variances = labels.task_means(periods.transform("var").fillna(0).to_numpy())
            if periods.size().min() >= _FEWEST_IN_A_PERIOD and periods.var().min() > 0:
                # The mean of the periods' R² is what to expect of the next. A pooled one is higher.
                squares = (labels.values - means) ** 2
                ratios = labels.task_means(squares / periods.transform("var", ddof=0).to_numpy())
                variances = mse / np.maximum(ratios, 1e-300)
        mse[np.array(self.fit.experiment.metrics) != "mse"] = np.nan
        return np.sqrt(mse), 1 - mse / np.where(variances > 0, variances, np.nan)

    @cached_property
    def helpers(self) -> list[list[str]]:
        """For each task whose gaps gain beyond chance, the targets that tell most about them.

        Those are the ones that its gaps' rows have, and whose errors go with its own.
        """
        dataset, held_out = self.fit.experiment.dataset, self.held_out
        found: list[list[str]] = [[] for _ in dataset.tasks]
        if self.fit.links or not self.fit.fills_gaps:
            return found
        rows, patterns = np.unique(held_out.rows), gap_patterns(dataset)
        misses, gaining = np.full((len(rows), len(found)), np.nan), []
        for task in range(len(found)):
            own = held_out.of_task(task)
            new, gap = (self._misses(task, own.truth, each) for each in (own.as_new, own.as_gap))
            misses[rows.searchsorted(own.rows), task], gains = new, new**2 - gap**2
            if len(new) > 1 and gains.mean() > max(
                1.64 * gains.std(ddof=1) / np.sqrt(len(new)), 0.01 * np.mean(new**2)
            ):
                gaining.append(task)
        is_known = ~np.isnan(misses)
        shared = np.nan_to_num(pd.DataFrame(misses).corr(min_periods=5).to_numpy() ** 2)
        for task in gaining:
            beyond_chance = shared[task] - 4 / np.maximum(
                is_known[is_known[:, task]].sum(axis=0), 1
            )
            worth = beyond_chance * patterns.beside_gaps(task)
            best = (each for each in np.argsort(-worth) if worth[each] > max(worth.max() / 5, 0))
            found[task] = list(dict.fromkeys(dataset.tasks[each].column for each in best))
        return [names[:_MOST_HELPERS] for names in found]

    def judge_gaps(self, scoring: Scoring) -> Finding | None:
        """Whether the rows' other targets help, if the model uses them and there are gaps."""
        dataset = self.fit.experiment.dataset
        has_help = self.fit.links or (self.fit.uses_known and dataset.task_columns.any())
        if not (has_help and self.has_gaps.any()):
            return None
        gains = self.gap_gains(scoring)
        if not np.isfinite(gains.overall).all():
            return warning("Filling gaps: there are too few labels to score it.")
        source, over = "a row's other targets", "the features alone"
        hidden = "with the same other targets blank as in the real gaps"
        if self.fit.links:
            source, over = "the measurements around a gap", f"a prediction for {self.question}"
            hidden = "hidden in runs like those of the real gaps"
        outcomes: dict[str, tuple[str, Tone]] = {
            "better": (f"{source} help", "good"),
            "worse": (f"{source} hurt", "warning"),
            "negligible": (f"{source} change too little to matter", "neutral"),
            "unclear": (f"there is no clear gain from {source}", "neutral"),
        }
        start, tone = outcomes[gains.outcome]
        text = (
            f"Filling gaps: {start}. Using them {against((gains, over))}. This was measured on "
            f"held-out values, {hidden}."
        )
        return Finding(text, tone)

    def describe_coverage(self, coverage: float) -> Finding | None:
        new, gaps = self.coverages(coverage)
        # An interval says little about a yes or a no, which has a probability instead.
        is_yes_no = np.array([task.binary for task in self.fit.experiment.dataset.tasks])
        new, gaps = (np.where(is_yes_no & ~is_yes_no.all(), np.nan, each) for each in (new, gaps))
        if np.isnan(new).all():
            return None
        counts = np.bincount(self.held_out.tasks, minlength=len(new))

        def held(shares: Floats) -> float:
            return float(np.nansum(shares * counts) / counts[~np.isnan(shares)].sum())

        figures = {f"for {self.question}": held(new)}
        if self.fit.fills_gaps and not np.isnan(gaps).all():
            figures["for gaps"] = held(gaps)
        reached = " and ".join(f"{share:.0%} of cases {name}" for name, share in figures.items())
        # The labels of one row miss together, and so do those of one subject or period.
        rows, links = self.held_out.rows, self.fit.experiment.dataset.links
        units = np.c_[links.series[rows], self.held_out.parts] if links else rows
        chance = 2 * np.sqrt(coverage * (1 - coverage) / len(np.unique(units, axis=0)))
        is_short = min(figures.values()) < coverage - max(float(chance), 0.03)
        return Finding(
            f"The {100 * coverage:g}% intervals contained the held-out value in {reached}."
            + " They are too narrow for rows like those." * is_short,
            "warning" if is_short else "neutral",
        )

    def describe_classes(self) -> Iterator[Finding]:
        """How often the likeliest class is right, for each target with several."""
        dataset = self.fit.experiment.dataset
        for column in dict.fromkeys(task.class_of for task in dataset.tasks if task.class_of):
            tasks = [number for number, task in enumerate(dataset.tasks) if task.class_of == column]
            first, labels = dataset.tasks[tasks[0]], list(map(self.held_out.of_task, tasks))
            if len(tasks) < len(first.words) or not len(labels[0].rows):
                continue
            truth, as_new, as_gap = (
                np.argmax([getattr(each, name) for each in labels], axis=0)
                for name in ("truth", "as_new", "as_gap")
            )
            right = f"{np.mean(as_new == truth):.0%} of held-out cases for {self.question}"
            is_tried = ~np.isnan(labels[0].as_gap)
            if self.fit.fills_gaps and self.has_gaps[tasks[0]] and is_tried.any():
                right += f" and {np.mean((as_gap == truth)[is_tried]):.0%} for gaps"
            yield Finding(
                f"The predicted class of {column!r} was right in {right}. Always guessing the "
                f"commonest class would be right in {np.bincount(truth).max() / len(truth):.0%}."
            )


def check_gaps(fit: Fit) -> Iterator[Finding]:
    """What needs care where the fit fills the table's gaps."""
    dataset = fit.experiment.dataset
    if not dataset.task_set.are_targets or len(dataset.labels) == np.prod(dataset.labels.shape):
        return
    if not METHODS[fit.method].fills_gaps and dataset.task_columns.any():
        yield Finding(
            f"{METHODS[fit.method].title} fills a gap from the features alone, so gaps have the "
            "errors of new rows. The automatic blend (auto) also uses the row's other targets."
        )
    if differences := _differences(fit):
        examples = "; ".join(
            f"where {target!r} is missing, {other!r} is {'higher' if is_higher else 'lower'}"
            for target, (other, is_higher) in list(differences.items())[:_MOST_DIFFERENCES]
        )
        rest = list(differences)[_MOST_DIFFERENCES:]
        yield warning(
            f"Rows with gaps differ from the labelled rows: {examples}."
            + f" They also differ for {quote_names(rest)}." * bool(rest)
            + " The errors and intervals were measured on labelled rows, so they may be too "
            "optimistic for these gaps."
        )


@stage
def _differences(fit: Fit) -> dict[str, tuple[str, bool]]:
    """For each target whose gaps are not at random, the column that differs most, and its way.

    It is Mann and Whitney's test of every feature and other target, with Bonferroni's correction.
    """
    experiment, dataset = fit.experiment, fit.experiment.dataset
    rows = sample_rows(len(experiment.X), _COMPARED_ROWS)
    Y = dataset.labels.on_rows(rows).to_dense()
    names = [*experiment.encoder.names, *dataset.task_names]
    ranks = pd.DataFrame(np.hstack([experiment.X[rows], Y])).rank()
    has, ranks = ranks.notna().to_numpy(float), (ranks - ranks.mean()).fillna(0).to_numpy()
    # Each target is judged on the rows where it applies.
    applies = 1.0 - np.array([dataset.does_not_apply(task.column)[rows] for task in dataset.tasks])
    is_gap = np.isnan(Y.T) * applies
    n_gaps, n_all = is_gap @ has, np.maximum(applies @ has, 1)
    n_pairs, means = n_gaps * (n_all - n_gaps), applies @ ranks / n_all
    is_testable = np.minimum(n_gaps, n_all - n_gaps) >= _FEWEST_COMPARED
    sums = (is_gap @ ranks - n_gaps * means) * is_testable
    squares = np.maximum(applies @ ranks**2 - n_all * means**2, 0)
    variances = n_pairs * squares / np.maximum(n_all * (n_all - 1), 1)
    is_sure = np.abs(sums) > -ndtri(0.005 / max(is_testable.sum(), 1)) * np.sqrt(variances) + 1e-6
    leads = np.abs(sums) / np.maximum(n_pairs * has.sum(axis=0) / n_all, 1) * is_sure
    return {
        dataset.tasks[task].column: (
            names[leads[task].argmax()],
            bool(sums[task, leads[task].argmax()] > 0),
        )
        for task in np.argsort(-leads.max(axis=1), kind="stable")
        if 0.5 + leads[task].max() > _DIFFERENT
    }
