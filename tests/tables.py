"""Small tables that several test files use."""

import numpy as np
import pandas as pd

from mtlcore import load_dataset, make_tasks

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


def planted_groups(n_groups=100, most_rows=20, n_slopes=0, spread=1.0, curve=0.0, seed=0):
    """One outcome in groups, a fifth of which have one row, and each group's true effects."""
    rng = np.random.default_rng(seed)
    sizes = np.where(rng.random(n_groups) < 0.2, 1, rng.integers(2, most_rows, n_groups))
    groups = np.repeat(np.arange(n_groups), sizes)
    X = rng.standard_normal((len(groups), 5))
    effects = rng.standard_normal((n_groups, 1 + n_slopes)) * [spread, *[0.5] * n_slopes]
    y = X @ [1, -0.5, 0.3, 0, 0] + curve * np.sin(2 * X[:, -1]) + rng.standard_normal(len(X))
    y += effects[groups, 0] + np.sum(X[:, :n_slopes] * effects[groups, 1:], axis=1)
    names, features = np.array([f"g{n:05}" for n in range(n_groups)]), list("abcde")
    table = pd.DataFrame(X, columns=features).assign(group=names[groups], y=y)
    return table, pd.DataFrame(effects, names, ["intercept", *features[:n_slopes]])


def water_table(n_rows=180, seed=0):
    """Two targets at six sites. Nitrate rises by 1 from site to site, and lead falls by 2."""
    rng = np.random.default_rng(seed)
    site, ph = rng.integers(6, size=n_rows), rng.normal(7, 0.5, n_rows)
    table = pd.DataFrame({"ph": ph, "site": np.array(list("ABCDEF"))[site]})
    table["nitrate"] = 2 * ph + site + rng.normal(0, 0.3, n_rows)
    table["lead"] = 30 - ph - 2 * site + rng.normal(0, 0.3, n_rows)
    table.loc[::5, "lead"] = np.nan
    return table


def assay_table(n_rows=300, seed=0):
    """All values of four tasks with one noise, two that the features give, and two on their own."""
    rng = np.random.default_rng(seed)
    x, z, shared = rng.standard_normal((3, n_rows))
    noise = rng.standard_normal((8, n_rows))
    columns = {f"twin{n}": 0.3 * x + shared + 0.2 * noise[n] for n in range(4)}
    columns |= {f"easy{n}": z + 0.2 * noise[4 + n] for n in range(2)}
    return pd.DataFrame({"x": x, "z": z, **columns, "lone0": noise[6], "lone1": noise[7]})


def as_groups(dataset, n_rows=60, seed=0):
    """Generated tasks as one target, with some rows for each, and three groups of one row."""
    rng, Y = np.random.default_rng(seed), dataset.Y.to_numpy()
    groups = np.append(np.arange(n_rows * Y.shape[1]) % Y.shape[1], Y.shape[1] + np.arange(3))
    y = np.append(Y[np.arange(len(groups) - 3), groups[:-3]], rng.standard_normal(3))
    return load_dataset(
        dataset.X[: len(y)].assign(group=groups, y=y), targets="y", task_column="group"
    )


def yes_no_tasks(**sizes):
    """Closely related planted tasks, each label cut at zero."""
    dataset = make_tasks(n_clusters=1, **sizes)[0]
    return load_dataset(dataset.table.assign(**((dataset.Y > 0) * 1)), targets=dataset.task_names)


def coloured_parts(n_rows=150, seed=0):
    """Eight features, then 15 parts in each of four colours. Two features give a colour."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 8))).add_prefix("x")
    outcomes = {
        f"part{part}_{colour}": table[f"x{2 * number}"]
        + rng.normal(0, 0.4) * table[f"x{2 * number + 1}"]
        + rng.normal(0, 0.5, n_rows)
        for part in range(15)
        for number, colour in enumerate(("red", "olive", "blue", "white"))
    }
    return table.assign(**outcomes)
