"""Tune's grid: the validation gain over two sliders, and the cell to use."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mtlcore.base.settings import Control
from mtlcore.data.arrays import Floats, Mask
from mtlcore.data.errors import DataError
from mtlcore.evaluation.methods import fixed_baseline, in_sentence
from mtlcore.study.checks import check_settings
from mtlcore.study.findings import remedy_for_few_labels
from mtlcore.study.paths import tuned_sliders
from mtlcore.study.run import StudyRun


@dataclass(frozen=True, eq=False)
class GainMap:
    """The FSIC paper's Figure 2: the validation gain over the grids of two sliders.

    Attributes
    ----------
    baseline : words for the one model that every cell is measured against.
    best : of the cells that are not passed over, the one that gains most.
    passed_over : the cells that the page would warn against. If other settings make it warn at
        every cell, those with more warnings than the rest.
    """

    sliders: list[Control]
    gains: Floats
    unit: str
    baseline: str
    best: tuple[int, int]
    passed_over: Mask

    def values_at(self, cell: Sequence[int]) -> dict[str, float]:
        return {each.key: each.grid[step] for each, step in zip(self.sliders, cell, strict=True)}


def gain_map(run: StudyRun, method: str) -> GainMap:
    sliders, start = tuned_sliders(method), run.fit(method)
    if np.isnan(start.gains("validation").overall.mean):
        raise DataError(
            f"There are too few validation labels to tune on. {remedy_for_few_labels(run.dataset)}"
        )
    points = list(itertools.product(*(each.grid for each in sliders)))
    baseline = fixed_baseline(method, run.dataset)
    gains, n_warnings = np.empty((2, len(points)))
    for number, point in enumerate(points):
        values = {each.key: value for each, value in zip(sliders, point, strict=True)}
        fit = run.at(values, run.work.part("Tuning", number, len(points))).fit(method)
        gains[number] = fit.gains("validation", baseline).overall.mean
        n_warnings[number] = len(check_settings(fit))
    passed_over = n_warnings > n_warnings.min()
    shape = [len(each.grid) for each in sliders]
    best = divmod(int(np.where(passed_over, -np.inf, gains).argmax()), shape[1])
    unit, words = start.gains("validation").unit, in_sentence(baseline, run.dataset)
    return GainMap(sliders, gains.reshape(shape), unit, words, best, passed_over.reshape(shape))
