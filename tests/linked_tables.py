"""Tables whose outcomes have subjects' levels or drift, and are unrelated unless asked."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from mtlcore.base.labels import Labels
from mtlcore.base.links import Links
from mtlcore.models.joint.correlations import Aspect, Relation, correlate


class Design(NamedTuple):
    n_subjects: int
    n_visits: int
    drift: str = ""
    level: float = 0.0
    noise: float = 0.0
    n_outer: int = 0


DESIGNS = {
    "20 subjects of 10 rows": Design(20, 10, level=1, noise=0.7),
    "100 subjects of 2 rows": Design(100, 2, level=1, noise=0.7),
    "3 sites": Design(3, 70, level=1, noise=1),
    "40 classes in 10 schools": Design(40, 5, level=0.7, noise=0.7, n_outer=10),
    "Random walks": Design(1, 200, "walk"),
    "AR(1)": Design(1, 200, "ar"),
    "Trends": Design(1, 200, "trend", noise=0.3),
    "Seasons": Design(1, 200, "season", noise=0.5),
    "A panel of random walks": Design(10, 20, "walk", level=1, noise=0.3),
    "A panel with common shocks": Design(20, 10, "shocks", level=0.7, noise=0.7),
    "A panel with a common walk": Design(10, 20, "common walk", level=1, noise=0.7),
}


def linked_table(
    design: Design, seed: int, n_outcomes: int = 6, gaps: float = 0, between: float = 0,
    within: float = 0,
) -> tuple[pd.DataFrame, dict]:  # fmt: skip
    """The table and its roles. y0 and y1 correlate in their levels, and in all else, as given.

    The features x and z say nothing, and z is constant within subjects.
    """
    rng, (m, k) = np.random.default_rng(seed), design[:2]

    def draw(n_subjects: int, n_visits: int, r: float = within) -> np.ndarray:
        values = rng.normal(size=(n_subjects, n_visits, n_outcomes))
        values[..., 1] = r * values[..., 0] + np.sqrt(1 - r**2) * values[..., 1]
        return values

    angles = 2 * np.pi * np.arange(k)[:, None] / 12
    drifts = {
        "": lambda: 0,
        "walk": lambda: draw(m, k).cumsum(axis=1),
        "ar": lambda: lfilter([1], [1, -0.8], draw(m, k), axis=1),
        "trend": lambda: draw(m, 1) * np.linspace(-2, 2, k)[:, None],
        "season": lambda: draw(m, 1) * np.sin(angles) + draw(m, 1) * np.cos(angles),
        "shocks": lambda: draw(1, k),
        "common walk": lambda: draw(1, k).cumsum(axis=1),
    }
    Y = design.level * draw(m, 1, between) + design.noise * draw(m, k) + drifts[design.drift]()
    subjects = np.arange(m).repeat(k)
    if design.n_outer:
        Y += draw(design.n_outer, 1, between)[np.arange(m) % design.n_outer]
    table = pd.DataFrame(Y.reshape(m * k, -1)).add_prefix("y")
    table = table.mask(rng.random(table.shape) < gaps)
    roles = {"targets": list(table)}
    table["x"] = rng.normal(size=m * k)
    if m > 1:
        table["z"] = rng.normal(size=m)[subjects]
        table["patient"], roles["group"] = [f"p{each}" for each in subjects], "patient"
    if design.n_outer:
        table["school"] = [f"s{each}" for each in subjects % design.n_outer]
        roles["outer_group"] = "school"
    if design.drift:
        table["day"], roles["time"] = np.tile(np.arange(k), m), "day"
    return table, roles


def relations_in(table: pd.DataFrame, roles: dict) -> dict[Aspect, Relation]:
    """What the labels show, without a study."""
    subjects, outer = (
        pd.factorize(table[roles[role]])[0] if role in roles else None
        for role in ("group", "outer_group")
    )
    times = table[roles["time"]].to_numpy(float) if "time" in roles else None
    labels = Labels.from_dense(table[roles["targets"]].to_numpy())
    return correlate(labels, Links(subjects, outer, times))[1]
