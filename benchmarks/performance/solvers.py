"""The solvers beside the papers' algorithms, at equal accuracy."""

import itertools
from time import perf_counter

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.pages import table
from benchmarks.performance.printed_admm import printed_admm
from benchmarks.performance.timing import duration, seconds
from mtlcore import FETR, DataError, FSICRefiner, fsic_matrix, load_dataset, make_tasks
from mtlcore.fetr.objective import Objective, State, joint_precisions
from mtlcore.fetr.problem import Problem
from mtlcore.fetr.solvers import W_STEPS, check_suitable
from mtlcore.models.learners import QuickLearners

_BOUNDS = {"our bounds": {}, "the poster's bounds": {"lower": 1e-3, "upper": 1e3}}


class _Arrived(Exception):
    pass


def _row(work: str, beside: str, ours: float, theirs: float, target: int) -> tuple[str, ...]:
    met = "yes" if theirs / ours >= target else "**no**"
    return (
        work,
        beside,
        duration(ours),
        duration(theirs),
        f"{theirs / ours:.0f}×",
        f"≥ {target}×",
        met,
    )


def _predictions(n_rows: int, n_tasks: int) -> np.ndarray:
    dataset, _ = make_tasks(n_tasks=n_tasks, n_clusters=2, n_rows=n_rows)
    S = QuickLearners("ridge").fit(dataset.X[:40], dataset.Y[:40]).predict(dataset.X)
    return (S - S.mean(axis=0)) / S.std(axis=0)


def _admm() -> tuple[str, ...]:
    S = _predictions(2688, 6)
    best = FSICRefiner(solver="lbfgs").fit_transform(S)

    def distance(F: np.ndarray) -> float:
        return np.linalg.norm(F - best) / np.linalg.norm(best - S)

    assert distance(FSICRefiner().fit_transform(S)) < 0.01
    started = perf_counter()
    iterations = next((n for n, F in enumerate(printed_admm(S), start=1) if distance(F) < 0.01), 50)
    printed = perf_counter() - started
    beside = f"The printed algorithm, {iterations} iterations"
    return _row(
        "ADMM, N = 2,688, T = 6",
        beside,
        seconds(lambda: FSICRefiner().fit_transform(S), 9),
        printed,
        100,
    )


def _all_pairs() -> tuple[str, ...]:
    import dcor

    S = _predictions(10_000, 20)
    columns, pairs = np.ascontiguousarray(S.T), list(itertools.combinations(range(20), 2))
    firsts, seconds_ = (columns[list(side)] for side in zip(*pairs, strict=True))
    ways = {
        "AVL": lambda: [
            dcor.distance_correlation_sqr(columns[i], columns[j], method="avl") for i, j in pairs
        ],
        "mergesort": lambda: [
            dcor.distance_correlation_sqr(columns[i], columns[j], method="mergesort")
            for i, j in pairs
        ],
        "rowwise": lambda: dcor.rowwise(dcor.distance_correlation_sqr, firsts, seconds_),
    }
    # The first run of each includes compiling.
    times = {name: min(seconds(way, 1), seconds(way, 1)) for name, way in ways.items()}
    fastest = min(times, key=times.get)
    ours = seconds(lambda: fsic_matrix(S), 9)
    return _row(
        "`fsic_matrix`, N = 10,000, T = 20",
        f"`dcor`'s fastest, {fastest}",
        ours,
        times[fastest],
        30,
    )


def _poster_seconds(problem: Problem, solver: str, bounds: dict) -> tuple[float, str]:
    """The time until the poster's objective is as low as ours, or until it stops by itself."""
    goal, last = FETR(**bounds).fit_prepared(problem).history_["objective"].iloc[-1], {}

    def watch(step) -> None:
        last.update(step.measures, number=step.number)
        if step.measures["objective"] <= goal:
            raise _Arrived

    try:
        converged = (
            FETR(solver=solver, max_iter=2000, **bounds)
            .fit_prepared(problem, callback=watch)
            .converged_
        )
    except _Arrived:
        converged = True
    return last["seconds"], f"{last['number']} iterations{'' if converged else ', not yet there'}"


def _wide_fetr(name: str, bounds: dict) -> list[tuple[str, ...]]:
    dataset, _ = make_tasks(n_tasks=100, n_clusters=5, n_features=500, n_rows=10_000, noise=1.0)
    X, Y = dataset.X.to_numpy(), dataset.Y.to_numpy()
    problem, model = Problem.prepare(X, dataset.labels), FETR(**bounds)
    whole, refit = seconds(lambda: model.fit(X, Y)), seconds(lambda: model.fit_prepared(problem))
    theirs, how = _poster_seconds(problem, "sylvester", bounds)
    work = f"A whole FETR fit, n = 10,000, d = 500, m = 100, {name}"
    return [
        _row(work, f"Sylvester, {how}", whole, theirs + whole - refit, 10),
        _row("The same, on cached Gram matrices", "Sylvester, on the same", refit, theirs, 50),
    ]


def _school(name: str, bounds: dict) -> tuple[str, ...]:
    dataset = load_dataset("school")
    problem = Problem.prepare(dataset.X.to_numpy(), dataset.labels)
    theirs, how = _poster_seconds(problem, "cg", bounds)
    ours = seconds(lambda: FETR(**bounds).fit_prepared(problem))
    return _row(
        f"FETR on School's Gram matrices, {name}", f"Conjugate gradients, {how}", ours, theirs, 30
    )


# With more threads, NumPy's and SciPy's BLAS compete, which slows the rivals most.
@threadpool_limits.wrap(limits=1)
def speedups() -> str:
    rows = [_admm(), _all_pairs()]
    for name, bounds in _BOUNDS.items():
        rows += [*_wide_fetr(name, bounds), _school(name, bounds)]
    return f"""
## Solvers

Both sides use one BLAS thread.
The printed ADMM stops as soon as it is within 1% of the minimum, which ours also reaches. The
poster's algorithms stop as soon as their objective is as low as ours, or by their own test.
They need far fewer iterations at our default bounds than at the poster's, so both are shown.
A whole fit includes the same scaling, Gram matrices and choice of η on both sides. `dcor` measures
distance correlation, another measure of dependence.

{table(["Work", "Beside", "Ours", "Theirs", "Ratio", "Target", "Met"], rows)}"""


@threadpool_limits.wrap(limits=1)
def poster_experiment() -> str:
    rows = []
    for d, m in [(10, 10), (20, 20), (50, 50), (100, 100), (200, 100), (500, 100), (500, 500)]:
        dataset, _ = make_tasks(n_tasks=m, n_features=d, n_rows=10_000, noise=1.0)
        problem = Problem.prepare(dataset.X.to_numpy(), dataset.labels)
        fit = FETR().fit_prepared(problem)
        objective = Objective(problem.grams, fit.eta_, fit.rho_, fit.lower_, fit.upper_)
        W = problem.grams.basis.T @ problem.ridge_weights
        state = State(np.zeros_like(W), *joint_precisions(W, fit.lower_, fit.upper_))
        cells = []
        for solver, step in W_STEPS.items():
            try:
                check_suitable(objective, solver)
                cells.append(
                    duration(seconds(lambda step=step, o=objective, s=state: step(o, s), 3))
                )
            except DataError:
                cells.append("too large")
        whole = seconds(lambda problem=problem: FETR().fit_prepared(problem), 3)
        rows.append((d, m, *cells, duration(whole)))
    return f"""
## The poster's experiment

One W step of each solver, with both Σ fixed, on 10,000 shared rows. Conjugate gradients start from
zero and cut the residual a thousandfold. A fit takes tens to hundreds of such steps.

{table(["d", "m", "Closed form", "Conjugate gradients", "Sylvester", "Fast, whole fit"], rows)}"""
