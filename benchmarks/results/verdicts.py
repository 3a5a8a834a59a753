"""How often the verdicts are wrong, on tasks whose relatedness is planted."""

from collections import Counter

import numpy as np
import pandas as pd

from benchmarks.pages import table, targets
from benchmarks.results.reporting import spread
from mtlcore import compare, load_dataset, make_tasks, run_study
from mtlcore.base.stages import Work
from mtlcore.models.fitting import Procedure
from mtlcore.models.settings import Settings
from mtlcore.study.protocol import Protocol
from mtlcore.study.verdicts import check_on_other_draws
from mtlcore.validation.experiment import prepare
from mtlcore.validation.gains import Scoring
from mtlcore.validation.splitters import SplitSettings

SEEDS = range(20)
STRUCTURES = {
    "Unrelated": {"n_outliers": 5},
    "Weakly related": {"relatedness": 0.3},
    "Closely related": {"relatedness": 0.95},
}
N_ROWS, N_FRESH, N_LABELS = 400, 2000, 24
WORDS = ("Sharing helps", "Sharing hurts")


def _gain(fits, fresh) -> float:
    """The second fit's gain over the first, on rows that no verdict saw."""
    errors = [
        np.mean(
            (
                fit.part.predict(fit.experiment.encoder.inputs(fresh)[0])
                - fresh[fit.experiment.dataset.task_names].to_numpy()
            )
            ** 2,
            axis=0,
        )
        for fit in fits
    ]
    scoring = Scoring.of(fits[0].experiment.dataset, np.ones((1, 6), dtype=int), np.ones(6))
    return scoring.gains(errors[0][None], errors[1][None]).overall.mean


def _one_seed(seed: int, structure: dict) -> tuple[dict[str, tuple[str, float]], str, float]:
    """Each verdict's text with the true gain, Compare's winner, and its true gain over ridge."""
    whole = make_tasks(
        n_tasks=6, n_clusters=1, n_rows=N_ROWS + N_FRESH, random_state=seed, **structure
    )[0]
    rows, fresh, names = whole.table[:N_ROWS], whole.table[N_ROWS:], whole.task_names
    full = load_dataset(rows, targets=names)
    ranks = np.random.default_rng(seed).random((N_ROWS, len(names))).argsort(0).argsort(0)
    few = load_dataset(
        pd.concat([rows.drop(columns=names), rows[names].mask(ranks >= N_LABELS)], axis=1),
        targets=names,
    )

    found = {}
    for method in ("fsic", "fetr"):
        unshared = "independent" if method == "fsic" else "fetr_unshared"
        page = run_study({"split": {"labels_per_task": N_LABELS // 2}}, full)
        draws = [page.at({"seed": 1000 + draw}).fit(method) for draw in range(10)]
        true = np.mean([_gain((fit.beside(unshared), fit), fresh) for fit in draws])
        found[f"The gain's check, {method.upper()}"] = check_on_other_draws(page, method).text, true
        run = run_study({"method": method}, few)
        true = _gain((run.exported.beside(unshared), run.exported), fresh)
        found[f"Export, {method.upper()}"] = run.verdicts()[0].text, true

    methods = ["independent", "stacking", "fsic", "fetr"]
    comparison = compare(full, methods, labels_per_task=N_LABELS // 2, learners="quick")
    verdict, work = comparison.verdict, Work()
    splits = Protocol.of(SplitSettings(N_LABELS // 2, seed=1000), {"repeats": 3}).splits(full)

    def true_gain(*methods: str) -> float:
        procedures = [Procedure(name, Settings("quick"), True) for name in methods]
        experiments = [prepare(work, full, split).refitted() for split in splits]
        return np.mean(
            [_gain([each.fit(on, work) for each in procedures], fresh) for on in experiments]
        )

    text = WORDS[0] if verdict.sharing_helps else verdict.text
    found["Compare"] = text, true_gain(verdict.baseline, verdict.challenger)
    return found, verdict.winner, true_gain("ridge", verdict.winner)


def planted() -> str:
    rows, helps, winners = [], {}, {}
    for name, structure in STRUCTURES.items():
        seeds = [_one_seed(seed, structure) for seed in SEEDS]
        winners[name] = Counter(each[1] for each in seeds), [each[2] for each in seeds]
        for place in seeds[0][0]:
            texts, gains = zip(*(each[0][place] for each in seeds), strict=True)
            says = np.array([[text.startswith(word) for text in texts] for word in WORDS])
            wrong = (says[0] & (np.array(gains) <= 0)) | (says[1] & (np.array(gains) >= 0))
            helps[name, place] = says[0].sum()
            rows.append((name, place, spread(gains, 1), *says.sum(axis=1), wrong.sum()))
    goals = []
    for (name, place), count in helps.items():
        if name == "Unrelated":
            goals.append((f'{place}: at most 1 "helps" on unrelated tasks', count, count <= 1))
        elif name == "Closely related":
            goals.append((f"{place}: at least 16 on closely related tasks", count, count >= 16))
    regret = np.mean(winners["Unrelated"][1])
    goals.append(
        (
            "On unrelated tasks, Compare's winner is no worse than ridge",
            f"{regret:+.1f}%",
            regret >= 0,
        )
    )
    chosen = [
        (name, ", ".join(f"`{method}` {n}" for method, n in counts.most_common()), spread(gains, 1))
        for name, (counts, gains) in winners.items()
    ]
    return f"""
## The verdicts on planted tasks

Six tasks and 15 features, on 20 seeds. Unrelated tasks have orthogonal weights; related ones take
30% or 95% of their weights from one centre. The pages train on 12 labels a task out of 400.
Compare has 12 more for validation, the quick learners, stacking, FSIC and FETR. Export has a table
with only 24 labels a task, which must serve its verdict too.

The true gain from sharing is measured on 2,000 more rows. A verdict is wrong if it says "helps" or
"hurts" and that gain has the other sign. The rules were set on seeds 100 to 129.

{targets(*goals)}
{table(["Tasks", "Verdict", "True gain (% of MSE)", "Helps", "Hurts", "Wrong"], rows)}
{table(["Tasks", "Compare's winner", "Its true gain over ridge (% of MSE)"], chosen)}"""


def foods_over_seeds() -> str:
    dataset, rows = load_dataset("foods"), []
    for method in ("fsic", "fetr"):
        runs = [
            run_study({"method": method, "split": {"seed": 100 * n}}, dataset) for n in range(12)
        ]
        for place, verdicts in (
            (
                "The gain's check, 60 labels a task",
                [check_on_other_draws(run, method) for run in runs],
            ),
            ("Export, all labels", [run.verdicts()[0] for run in runs]),
        ):
            says = [sum(each.text.startswith(word) for each in verdicts) for word in WORDS]
            small = sum("too small" in each.text for each in verdicts)
            rows.append((method.upper(), place, *says, small, len(runs) - sum(says) - small))
    return f"""
## The verdicts on foods, over 12 seeds

{table(["Method", "Verdict", "Helps", "Hurts", "Too small to matter", "No clear gain"], rows)}"""
