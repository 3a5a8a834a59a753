"""Generated data, and how much of what was planted in it a fit finds again."""

from dataclasses import asdict

import numpy as np
from sklearn.metrics import adjusted_rand_score

from mtlcore.base.arrays import Floats, Indices, normalise
from mtlcore.base.errors import count
from mtlcore.base.stages import Work, stage
from mtlcore.base.wording import Finding, fixed
from mtlcore.data.dataset import Dataset
from mtlcore.data.synthetic import Truth, make_tasks
from mtlcore.study.run import StudyRun
from mtlcore.study.settings import (
    GENERATED,
    GeneratorSettings,
)


def matrix_recovery(learned: Floats, true: Floats) -> float:
    """The correlation between two matrices' off-diagonal entries; NaN for under three rows."""
    pairs = np.triu_indices(len(true), 1)
    return float(normalise(np.cov(learned[pairs], true[pairs]))[0, 1]) if len(true) > 2 else np.nan


def describe_matrix_recovery(matrices: dict[str, tuple[Floats, Floats]]) -> Finding | None:
    scores = {name: matrix_recovery(*pair) for name, pair in matrices.items()}
    if figures := [
        f"{name} {fixed(score)}" for name, score in scores.items() if not np.isnan(score)
    ]:
        return Finding(f"Recovery, as correlation with the true entries: {', '.join(figures)}.")
    return None


def describe_cluster_recovery(found: Indices, true: Indices) -> Finding:
    return Finding(
        f"Recovery: {count(len(np.unique(found)), 'cluster')} found, reliable or not, and "
        f"{len(np.unique(true))} planted. "
        f"The adjusted Rand index is {fixed(adjusted_rand_score(true, found))}, where 1 is perfect."
    )


@stage
def generate(work: Work, settings: GeneratorSettings) -> tuple[Dataset, Truth]:
    return make_tasks(**asdict(settings))


def truth_of(run: StudyRun) -> Truth | None:
    """What the generator planted, if this is its data."""
    if run.study.data.name != GENERATED:
        return None
    dataset, truth = generate(run.work, run.study.data.generator)
    if dataset.sha256 != run.dataset.sha256:
        return None
    return truth.of_tasks(run.study.tasks) if run.study.tasks else truth
