"""How the pages' own defaults fare."""

import numpy as np

from benchmarks.pages import table
from benchmarks.results.reporting import spread
from mtlcore import load_dataset, run_study
from mtlcore.study.task_graph import task_graph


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
