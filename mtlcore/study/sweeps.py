"""Many fits in a row: a solver's iterations, a slider's range, a grid of two, and a race."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices, Mask, cosines, normalise
from mtlcore.base.errors import DataError
from mtlcore.base.settings import Control
from mtlcore.base.solving import Callback, Iteration
from mtlcore.base.stages import stage
from mtlcore.fsic.criterion import Measure, among_all_tasks
from mtlcore.models.covariances import View
from mtlcore.models.fitting import Fit
from mtlcore.models.methods import METHODS
from mtlcore.models.settings import SOLVERS
from mtlcore.structure.layout import map_tasks
from mtlcore.study.dependence import measured
from mtlcore.study.run import StudyRun
from mtlcore.study.settings import CONTROLS
from mtlcore.study.task_graph import task_graph
from mtlcore.study.verdicts import remedy_for_few_labels

RACE_SECONDS = 2


def controls_for(method: str) -> list[Control]:
    return [each for each in CONTROLS.values() if each.path.startswith(f"{method}.")]


def sliders_for(method: str) -> list[Control]:
    return [each for each in controls_for(method) if each.kind == "slider" and not each.folded]


def tuned_sliders(method: str) -> list[Control]:
    return [each for each in controls_for(method) if each.grid]


def clustered_method(run: StudyRun) -> str:
    """The method whose similarity the study's clusters ask for."""
    return "fetr" if run.study.clusters.source == "fetr" else "fsic"


def watch(run: StudyRun, method: str, watcher: Callback) -> Fit:
    return run.at({}, replace(run.work, watcher=watcher)).fit(method)


class Snapshot(NamedTuple):
    """A solver's matrices after one iteration, cut down to the rows that are shown."""

    number: int
    measures: dict[str, float]
    matrices: dict[str, Floats]


@stage
def admm_replay(run: StudyRun, rows: Indices) -> list[Snapshot]:
    """Φ, H, Y and the embedding at every iteration."""
    refiner, snapshots = run.fit("fsic").refiner, []
    assert refiner is not None
    reference = map_tasks(refiner.initial_fsic_)

    def keep(step: Iteration) -> None:
        variables = step.variables()
        if "H" not in variables:
            raise DataError("ADMM needs two tasks whose predictions vary. Choose other data.")
        full = {
            name: among_all_tasks(variables[name], refiner.varying_) for name in ("fsic", "H", "Y")
        }
        matrices = {name: matrix[np.ix_(rows, rows)] for name, matrix in full.items()}
        matrices["embedding"] = map_tasks(full["fsic"], start=reference)
        snapshots.append(Snapshot(step.number, step.measures, matrices))

    watch(run, "fsic", keep)
    return snapshots


@stage
def fetr_replay(run: StudyRun, features: Indices, tasks: Indices, view: View) -> list[Snapshot]:
    """W and both sides' matrices at the first iterations, then at ever fewer, and at the last."""
    steps: list[Iteration] = []

    def keep(step: Iteration) -> None:
        if len(steps) > 12 and steps[-1].number < 1.25 * steps[-2].number:
            steps.pop()
        steps.append(step)

    watch(run, "fetr", keep)

    def snapshot(step: Iteration) -> Snapshot:
        found = step.variables()
        W, matrices = found["W"], {"W": found["W"][np.ix_(features, tasks)]}
        for side, rows, weights in (("feature", features, W), ("task", tasks, W.T)):
            if view == "similarity":
                matrices[side] = cosines(weights[rows])
                continue
            whole = found[f"{side}_covariance"]
            if view == "precision":
                cut = np.linalg.solve(whole, np.eye(len(whole))[:, rows])[rows]
            else:
                cut = whole[np.ix_(rows, rows)]
            matrices[side] = normalise(cut) if view == "correlation" else cut
        return Snapshot(step.number, step.measures, matrices)

    return list(map(snapshot, steps))


class SweepPoint(NamedTuple):
    """`view` is the weights' similarity where the matrix that was asked for is blank."""

    value: float
    matrix: Floats
    view: View
    embedding: Floats
    colours: Indices
    gain: float


@stage
def sweep(
    run: StudyRun, key: str, values: Sequence[float], measure: Measure | None, view: View
) -> tuple[list[SweepPoint], str]:
    """Φ, or FETR's task matrix, the graph and the gain at each value, and the baseline in words."""
    points, method = [], CONTROLS[key].section
    baseline = METHODS[method].fixed_baseline(run.dataset)
    for number, value in enumerate(values):
        work = run.work.part("Computing the whole path", number, len(values))
        fit = run.at({key: value}, work).fit(method)
        graph = task_graph(fit, replace(run.study.clusters, source="fsic_after"))
        if found := fit.covariances:
            tasks = found.relations("task")
            shown = "similarity" if tasks.is_blank else view
            matrix = tasks.matrix(shown)
        else:
            shown, matrix = view, measured(fit, "after", measure)
        gain = fit.gains(run.study.parts[-1], baseline).overall.mean
        points.append(SweepPoint(value, matrix, shown, graph.embedding(), graph.task_colours, gain))
    return points, METHODS[baseline].in_sentence(run.dataset)


@dataclass(frozen=True, eq=False)
class Race:
    """Each solver's history, by name, and a sentence on each that did not start or finish."""

    histories: dict[str, pd.DataFrame]
    notes: list[str]


class _OutOfTime(Exception):
    pass


@stage
def race(run: StudyRun) -> Race:
    """FETR's four solvers on the same Gram matrices, each for at most `RACE_SECONDS`."""
    result = Race({}, [])
    if (
        run.experiment().n_hidden
        and run.dataset.task_set.are_targets
        and run.study.split.rows == "own"
    ):
        run = run.at({"rows": "same"})
        result.notes.append("For the race all tasks train on the same rows, as Sylvester needs.")
    history: list[dict[str, float]] = []

    def keep(step: Iteration) -> None:
        history.append(step.measures)
        if step.measures["seconds"] > RACE_SECONDS:
            raise _OutOfTime

    for number, (solver, name) in enumerate(SOLVERS.items()):
        history.clear()
        racer = run.at({"solver": solver}, run.work.part("Racing", number, len(SOLVERS)))
        try:
            model = watch(racer, "fetr", keep).model
            result.notes.append(f"{name} {model.report_.describe()}.")
        except _OutOfTime:
            result.notes.append(f"{name} was stopped after {RACE_SECONDS} seconds.")
        except DataError as reason:
            if solver == "auto":
                raise
            result.notes.append(str(reason).partition(" Use ")[0])
            continue
        result.histories[name] = pd.DataFrame(history)
    return result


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
    baseline = METHODS[method].fixed_baseline(run.dataset)
    gains, n_warnings = np.empty((2, len(points)))
    for number, point in enumerate(points):
        values = {each.key: value for each, value in zip(sliders, point, strict=True)}
        fit = run.at(values, run.work.part("Tuning", number, len(points))).fit(method)
        gains[number] = fit.gains("validation", baseline).overall.mean
        n_warnings[number] = len(fit.warnings())
    passed_over = n_warnings > n_warnings.min()
    shape = [len(each.grid) for each in sliders]
    best = divmod(int(np.where(passed_over, -np.inf, gains).argmax()), shape[1])
    unit, words = start.gains("validation").unit, METHODS[baseline].in_sentence(run.dataset)
    return GainMap(sliders, gains.reshape(shape), unit, words, best, passed_over.reshape(shape))
