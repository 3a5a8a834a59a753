"""Planted tables whose rows belong together, with more rows than a fit is shown."""

import numpy as np
import pandas as pd

OUTCOMES = ["a", "b"]


def visits(seed: int, n_subjects: int, signal: float, n_visits: int = 6) -> pd.DataFrame:
    """Subjects with a level and a drift. The features explain so many standard deviations."""
    rng, shape = np.random.default_rng(seed), (n_subjects, n_visits)
    age, height = rng.normal(size=(2, n_subjects, 1)) + np.zeros(shape)
    dose = rng.normal(size=shape)
    levels, common = rng.normal(size=(2, n_subjects, 1)), rng.normal(size=shape)
    drifts = 0.3 * rng.normal(size=(2, *shape)).cumsum(axis=2)
    effects = signal * np.array([age + np.sin(2 * dose), height - age * dose / 2])
    Y = 20 + effects + levels + drifts + 0.2 * (common + rng.normal(size=(2, *shape)))
    subjects, times = np.indices(shape)
    columns = {"Subject": 100 + subjects, "visit": times + 1, "age": 60 + 10 * age}
    columns |= {"height": 170 + 9 * height, "dose": dose, **dict(zip(OUTCOMES, Y, strict=True))}
    return pd.DataFrame({name: each.ravel() for name, each in columns.items()}).round(3)


def series(seed: int, n_days: int, persistence: float = 1.0) -> pd.DataFrame:
    """Two drifts with a little noise, which at a persistence of 1 are random walks."""
    rng = np.random.default_rng(seed)
    rain, Y = rng.gamma(1, 2, n_days), rng.normal(size=(n_days, 2))
    for day in range(1, n_days):
        Y[day] += persistence * Y[day - 1]
    Y += 100 + np.outer(rain, [0.3, 0]) + 0.3 * rng.normal(size=Y.shape)
    dates = pd.date_range("2023-01-01", periods=n_days)
    return pd.DataFrame({"date": dates, "rain": rain.round(2), "a": Y[:, 0], "b": Y[:, 1]})


def holds(ends: pd.DataFrame, truth: pd.DataFrame) -> np.ndarray:
    """Whether each value lies in its interval."""
    lower, upper = (ends[[f"{n}_{end}" for n in truth]].to_numpy() for end in ("lower", "upper"))
    return (lower <= truth.to_numpy()) & (truth.to_numpy() <= upper)
