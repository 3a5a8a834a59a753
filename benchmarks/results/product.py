"""How the product's own defaults fare."""

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV
from sklearn.svm import SVR

from benchmarks.pages import table, targets
from benchmarks.results.reporting import spread
from mtlcore import FSICMultiTask, load_dataset, run_study
from mtlcore.base.scaling import Scaling
from mtlcore.base.splitting import SplitSettings
from mtlcore.base.stages import Work
from mtlcore.evaluation.experiment import prepare
from mtlcore.study.dependence import task_graph


def samples() -> str:
    rows, fats_alone = [], 0
    for name in ("foods", "flights", "voters"):
        dataset = load_dataset(name)
        runs = [run_study({"split": {"seed": seed}}, dataset) for seed in range(100, 110)]
        for method in ("fsic", "fetr"):
            fits = [run.fit(method) for run in runs]
            gains = spread([fit.gains("test").overall.mean for fit in fits], 1)
            pooled = ""
            if dataset.is_one_quantity:
                pooled = spread(
                    [fit.gains("test", "pooled_intercepts").overall.mean for fit in fits], 1
                )
            rows.append((name, method.upper(), fits[0].gains("test").unit, gains, pooled))
        if name == "foods":
            clusters = [task_graph(run.fit("fsic"), run.study.clusters).clusters for run in runs]
            fats_alone = sum(
                list(np.flatnonzero(each == each[0])) == [0, 1, 2] for each in clusters
            )
    return f"""
## The samples at the pages' defaults

Test gains over seeds 100 to 109. The defaults were chosen on validation labels of seeds 0 to 7.
On foods, the three fats formed a cluster of their own in {fats_alone} of the 10 seeds.

{table(["Sample", "Method", "Unit", "From sharing", "Over pooled ridge"], rows)}"""


def _errors_on_one_draw(name: str, seed: int) -> dict[str, float]:
    """Each model's mean over tasks of test MSE over variance."""
    everything = prepare(Work(), load_dataset(name), SplitSettings("all", validation=0, test=0))
    rng = np.random.default_rng(seed)
    train, test = np.split(rng.permutation(len(everything.X))[:2600], [600])
    X, Y = Scaling.of_columns(everything.X[train]).apply(everything.X), everything.train.to_dense()
    known = np.where(rng.random(Y[train].shape) < 0.5, np.nan, Y[train])
    centre, scale = np.nanmean(known, axis=0), np.nanstd(known, axis=0)

    def per_task(model) -> np.ndarray:
        columns = ((known - centre) / scale).T
        fitted = [
            model.fit(X[train][~np.isnan(y)], y[~np.isnan(y)]).predict(X[test]) for y in columns
        ]
        return np.column_stack(fitted) * scale + centre

    ours = FSICMultiTask(random_state=seed).fit(X[train], known)
    predictions = {
        "Ridge": per_task(RidgeCV(np.logspace(-3, 4, 15))),
        "SVR": per_task(SVR()),
        "Extra trees": per_task(ExtraTreesRegressor(random_state=seed)),
        "Our learners, unrefined": ours.learners_.predict(X[test]),
        "`FSICMultiTask()`": ours.predict(X[test]),
    }
    return {
        key: np.mean((each - Y[test]) ** 2 / Y[test].var(axis=0))
        for key, each in predictions.items()
    }


def defaults_against_scikit_learn() -> str:
    rows, excesses = [], []
    for name in ("foods", "enb", "rf1", "wq", "sarcos"):
        draws = [_errors_on_one_draw(name, seed) for seed in range(3)]
        means = np.mean([list(draw.values()) for draw in draws], axis=0)
        excesses.append(100 * (means[-1] / means[:3].min() - 1))
        rows.append((name, *(f"{mean:.4f}" for mean in means), f"{excesses[-1]:+.1f}%"))
    mean = np.mean(excesses)
    return f"""
## The defaults against scikit-learn

600 training rows with half their labels hidden, and up to 2,000 test rows. The figure is the mean
over tasks of MSE over variance, on 3 draws, since 10 would take over ten minutes. Ridge tunes its
penalty; SVR and extra trees are at their defaults, on z-scores. Their best is picked in hindsight.

{targets(("`FSICMultiTask()` on average within 3% of the best", f"{mean:+.1f}%", mean <= 3))}
{table(["Data", *draws[0], "Against the best of the three"], rows)}"""
