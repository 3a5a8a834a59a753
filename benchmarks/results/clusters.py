"""Which clusters are claimed, the map of Birds, and how faithful the map is."""

import os
from itertools import product
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist, squareform
from sklearn.manifold import trustworthiness
from sklearn.metrics import adjusted_rand_score

from benchmarks.pages import table, targets
from benchmarks.results.reporting import spread
from mtlcore import embed_tasks, load_dataset, make_tasks, run_study
from mtlcore.plots.embedding import fit_to_frame
from mtlcore.plots.views import Views
from mtlcore.study.clusters import LEAST_OVERLAP, Stability, stability_of
from mtlcore.study.sweeps import clustered_method
from tests.tables import as_groups

TASKS = {
    "Three planted clusters": {},
    "All alike": {"n_clusters": 1},
    "Unrelated: random weights": {"relatedness": 0},
    "Unrelated: orthogonal weights": {"n_clusters": 1, "n_outliers": 11},
}


def _claims(
    structure: dict[str, float], in_groups: bool, source: str, seed: int
) -> tuple[bool, bool]:
    """Whether any cluster is called reliable, and whether three are, each within a planted one."""
    dataset, truth = make_tasks(random_state=seed, **structure)
    study = {"clusters": {"source": source}, "split": {"seed": seed}}
    run = run_study(study, as_groups(dataset, seed=seed) if in_groups else dataset)
    found = stability_of(run, clustered_method(run))
    tasks = np.flatnonzero(found.reliable_tasks[: len(truth.clusters)])
    agreement = adjusted_rand_score(truth.clusters[tasks], found.graph.clusters[tasks])
    return found.is_reliable.any(), found.is_reliable.sum() == 3 and agreement == 1


def clusters() -> str:
    rows, counts = [], {}
    for (name, structure), in_groups in product(TASKS.items(), (False, True)):
        claims = [
            [_claims(structure, in_groups, source, seed) for seed in range(100, 120)]
            for source in ("fsic_after", "fetr")
        ]
        counts[name, in_groups] = np.sum(claims, axis=1)[:, int(not structure)]
        rows.append(
            (
                name,
                "groups" if in_groups else "columns",
                "claimed" if structure else "found",
                *counts[name, in_groups],
            )
        )
    false = max(n.max() for (name, _), n in counts.items() if TASKS[name])
    found = np.min([n for (name, _), n in counts.items() if not TASKS[name]], axis=0)
    met = targets(
        ("Clusters claimed at most once on unrelated tasks", f"at most {false}", false <= 1),
        *(
            (f"Three planted ones found at least 18 times, from {source}", f"at least {n}", n >= 18)
            for source, n in zip(("Φ after, the default", "FETR"), found, strict=True)
        ),
    )
    return f"""
## Reliable clusters

The Clusters page's check, on the generator's 12 tasks, over seeds 100 to 119. As columns they have
40 training labels each. As groups they have about 36, beside three groups of one row. "Found" is
three reliable clusters, each within its own planted one. The thresholds were set on other seeds.

{met}
{table(["Tasks", "As", "Clusters", "From Φ after", "From FETR"], rows)}"""


def _birds():
    return load_dataset(Path(os.environ["MTLCORE_DATA"], "birds_species.csv"), targets=-312)


def _at_the_same_level(found: Stability) -> float:
    """The share of tasks in reliable clusters, if a refit's match must lie at the level shown."""
    graph, overlaps = found.graph, []
    own = graph.clusters == np.arange(graph.n_clusters)[:, None]
    for tree in found.refits.trees:
        theirs = tree.cut(graph.n_clusters) == np.arange(graph.n_clusters)[:, None]
        overlaps.append(((own[:, None] & theirs).sum(2) / (own[:, None] | theirs).sum(2)).max(1))
    recurs = np.mean(overlaps, axis=0) >= LEAST_OVERLAP
    return float(np.mean(found.reliable_tasks & recurs[graph.clusters]))


def birds() -> str:
    dataset, seeds = _birds(), range(100, 110)

    def figures(seed: int, source: str = "fsic_after") -> tuple[float, ...]:
        run = run_study({"clusters": {"source": source}, "split": {"seed": seed}}, dataset)
        found = stability_of(run, clustered_method(run))
        counts = np.sum(found.graph.sizes > 1), found.is_reliable.sum()
        return *counts, found.reliable_tasks.mean(), _at_the_same_level(found)

    opened, others = figures(0), np.array([figures(seed) for seed in seeds])
    cases = {
        "As opened": opened,
        "Ten other splits, on average": others.mean(axis=0),
        "The worst of those": others[others[:, 2].argmin()],
        "From the measurements": figures(0, "labels"),
        "From FETR's weights": figures(0, "fetr"),
    }
    rows = [
        (name, f"{a:g}", f"{b:g}", f"{c:.0%}", f"{d:.0%}") for name, (a, b, c, d) in cases.items()
    ]
    claims = {"auto": [], 20: []}
    for n_tasks, seed in product((50, 139, 312), seeds[:5]):
        run = run_study({}, make_tasks(n_tasks=n_tasks, relatedness=0, random_state=seed)[0])
        for level, own in claims.items():
            own.append(stability_of(run.at({"n_clusters": level}), "fsic").is_reliable.any())
    met = targets(
        ("As opened, 8 to 24 named clusters", f"{opened[0]}", 8 <= opened[0] <= 24),
        ("As opened, 70% of the tasks in reliable ones", f"{opened[2]:.0%}", opened[2] >= 0.7),
        (
            "None among many unrelated tasks",
            f"in {sum(claims['auto'])} of 15",
            not any(claims["auto"]),
        ),
    )
    header = [
        "Birds",
        "Named clusters",
        "Reliable",
        "Tasks in reliable ones",
        "By the stricter match",
    ]
    return f"""
## The map of Birds

The Clusters page on 312 attributes of 200 bird species. The method was developed on this table,
with seeds 0 to 4, and the other splits have seeds 100 to 109. A cluster may be found again as any
branch of a refit's tree. The stricter match counts only the refit's clusters at the level shown.

{met}
{table(header, rows)}
The unrelated tables have 50, 139 or 312 tasks with random weights on 15 features, on five seeds
each. With the slider at 20 clusters, {sum(claims[20])} of the 15 has a reliable one."""


def embedding() -> str:
    rows, changes, distances_of_twins = [], [], []
    datasets = {name: load_dataset(name) for name in ("foods", "flights", "school", "pubfig")}
    for name, dataset in (datasets | {"birds": _birds()}).items():
        figures = []
        for seed in range(100, 110):
            graph = Views.of(run_study({"split": {"seed": seed}}, dataset), "fsic").graph
            distances = 1 - np.abs(graph.similarity).clip(0, 1)
            are_twins = squareform(distances, checks=False) <= 0.02
            for points in map(fit_to_frame, (embed_tasks(graph.similarity), graph.embedding())):
                trust = trustworthiness(distances, points, n_neighbors=5, metric="precomputed")
                figures.append((trust, pdist(points)[are_twins].max(initial=0) / 2))
        (old_trust, old_far), (trust, far) = np.reshape(figures, (-1, 2, 2)).transpose(1, 2, 0)
        farthest = (
            f"{each.max():.0%}" if each.any() else "no such pair" for each in (old_far, far)
        )
        rows.append((name, spread(old_trust, 2), spread(trust, 2), *farthest))
        changes.append(np.mean(trust - old_trust))
        distances_of_twins.append(far.max())
    met = targets(
        (
            "Trustworthiness falls on no data set",
            f"{min(changes):+.3f} to {max(changes):+.3f}",
            min(changes) >= 0,
        ),
        (
            "Tasks with Φ ≥ 0.98 lie within a tenth of the map's width",
            f"{max(distances_of_twins):.0%} at most",
            max(distances_of_twins) <= 0.1,
        ),
    )
    header = ["Data", "Trustworthiness, eigenmap", "Map", "Farthest twins, eigenmap", "Map"]
    return f"""
## The embedding

The Clusters page's map of Φ after, beside the Laplacian eigenmap that it starts from, on seeds 100
to 109. Trustworthiness is scikit-learn's, for five neighbours. Twins are tasks with Φ of 0.98 or
more, and their distance is a share of the map's width. The constants were chosen on Birds' seed 0.

{met}
{table(header, rows)}"""
