"""Small tables that several test files use."""

import numpy as np
import pandas as pd

from mtlcore import make_tasks

ODD_NAMES = [
    "<b>x</b>",
    "![](x)",
    "$a$",
    "=1+1",
    'say "hi"',
    "two\nlines",
    "1",
    "2",
    "10",
    "</script>",
]


def plots_table(n_rows=120, missing=0.3, seed=0):
    """Three related targets on very different scales, with an identifier and a category."""
    rng = np.random.default_rng(seed)
    rain, sun = rng.standard_normal((2, n_rows)).round(3)
    soil = rng.choice(["clay", "loam", "sand"], n_rows)
    signal = rain - sun + (soil == "loam")
    table = pd.DataFrame(
        {"plot_id": 1001 + np.arange(n_rows), "rain": rain, "sun": sun, "soil": soil}
    )
    for name, scale in [("wheat", 1), ("barley", 1000), ("oats", 0.01)]:
        values = (scale * (5 + signal + 0.3 * rng.standard_normal(n_rows))).round(5)
        table[name] = np.where(rng.random(n_rows) < missing, np.nan, values)
    return table


def planted(**structure):
    return make_tasks(n_tasks=6, n_clusters=1, labels_per_task=12, n_rows=400, **structure)[0]


def sites_table(n_rows=150):
    rng = np.random.default_rng(0)
    site, dose = rng.integers(1, 5, n_rows), rng.random(n_rows)
    return pd.DataFrame(
        {"site": site, "dose": dose, "effect": 10 * dose + site + rng.normal(0, 0.1, n_rows)}
    )


def predictions_table(n_rows=400):
    rng = np.random.default_rng(0)
    truth = rng.standard_normal(n_rows)
    columns = {}
    for name in "abc":
        columns[name] = truth + 0.1 * rng.standard_normal(n_rows)
        columns[f"{name}_pred"] = truth + 0.5 * rng.standard_normal(n_rows)
    return pd.DataFrame(columns)


def odd_names_table():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(60)
    targets = {name: x + 0.2 * rng.standard_normal(60) for name in ODD_NAMES}
    return pd.DataFrame({"id": [f"=cmd{row}" for row in range(60)], "<i>f</i>": x, **targets})


def health_table(n_rows=240, seed=0, gaps=True):
    """Weight and BMI are measured together. Age says little, and one measurement much."""
    rng = np.random.default_rng(seed)
    age, fat = rng.integers(20, 80, n_rows), rng.standard_normal(n_rows)
    bmi = 25 + 0.03 * age + 4 * fat
    table = pd.DataFrame(
        {
            "id": [f"P{number}" for number in range(n_rows)],
            "age": age,
            "site": rng.choice(["east", "north", "west"], n_rows),
            "bmi": bmi.round(1),
            "weight": (3 * bmi).round(1),
            "waist": (90 + 10 * fat + rng.normal(0, 4, n_rows)).round(),
            "diabetic": np.where(fat + rng.normal(0, 0.5, n_rows) > 0.3, "Ja", "Nein"),
        }
    )
    for columns in (["bmi", "weight"], "waist", "diabetic") if gaps else ():
        table.loc[rng.random(n_rows) < 0.3, columns] = np.nan
    return table
