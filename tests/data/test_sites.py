"""Whether groups measure one quantity, and what is said of a group that lacks a target."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from mtlcore import load_dataset, run_study

INPUTS = Path(__file__).parents[1] / "fixtures" / "inputs"


def is_one_quantity(values, name="value"):
    """`values` has a row for each group."""
    sites = np.repeat([f"s{each}" for each in range(len(values))], values.shape[1])
    table = pd.DataFrame({"x": np.arange(values.size) % 7 / 7, "site": sites, name: values.ravel()})
    return load_dataset(table, targets=name, task_column="site").is_one_quantity


def draws(n_groups, size):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_groups, 1)), rng.normal(size=(n_groups, size))


def test_skewed_sites_get_effects_and_an_unseen_one_a_prediction():
    dataset = load_dataset(INPUTS / "skewed_sites.csv", targets="conc", task_column="site")
    run = run_study({}, dataset)
    effects = run.effects()
    assert ((effects["lower"] > 0) | (effects["upper"] < 0)).mean() > 0.8
    with pytest.warns(UserWarning, match="'Site X'|like spellings"):
        known, unseen, _ = run.predict(INPUTS / "skewed_sites_new.csv")["conc"]
    assert known == pytest.approx(1.05, rel=0.2)
    assert unseen == pytest.approx(dataset.table["conc"].mean(), rel=0.3)


@pytest.mark.parametrize(("n_groups", "size"), [(100, 6), (30, 20)])
def test_sites_at_very_different_levels_are_one_quantity(n_groups, size):
    levels, noise = draws(n_groups, size)
    assert is_one_quantity(np.exp(2 * levels + 0.1 * noise))
    assert is_one_quantity(np.exp(1.5 * levels + 0.3 * noise) - 0.5)
    assert is_one_quantity(170 + 10 * levels + 0.3 * noise)


def test_a_few_sites_shares_are_compared_on_their_logit_scale():
    levels = np.array([[-5], [-4], [-3], [0], [3], [4]])
    assert is_one_quantity(expit(levels + 0.5 * draws(6, 30)[1]), "share")


def test_many_different_quantities_are_still_told_apart():
    levels, noise = draws(25, 40)
    spreads = np.geomspace(0.02, 1, 25)[:, None]
    assert not is_one_quantity(np.exp(2 * levels + spreads * noise))
    is_height = np.arange(25)[:, None] < 4
    assert not is_one_quantity(np.where(is_height, 1.7 + 0.02 * noise, 5000 + 500 * noise))


def test_a_group_without_one_target_is_named():
    path = INPUTS / "site_without_ph.csv"
    notes = load_dataset(path, targets=["yield", "ph"], task_column="site").notes
    assert [note for note in notes if "no value of" in note] == [
        "Groups with no value of 'ph', which get the average for rows like theirs: 'Site 5'."
    ]
