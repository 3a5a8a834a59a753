"""The quick ways to refine new rows give what plain gradient steps on each row give."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mtlcore import FSICRefiner
from mtlcore.fsic import new_rows

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def fitted(n_tasks, lambda1, **parameters):
    """A refinement, and new z-scored rows. The tasks follow one signal, some more closely."""
    rng = np.random.default_rng(0)
    S = rng.normal(size=(400, 1)) + rng.normal(size=(400, n_tasks)) * np.linspace(0.2, 1, n_tasks)
    frozen = FSICRefiner(lambda1, **parameters).fit(S[:300]).frozen()
    return frozen.rows, frozen.scaling.apply(S[300:]).T


@pytest.mark.parametrize("n_tasks", [4, 30])
@pytest.mark.parametrize("lambda1", [2, 10])
def test_a_stiff_refinement_finishes_every_row_where_plain_steps_end(n_tasks, lambda1, monkeypatch):
    rows, Z = fitted(n_tasks, lambda1)
    assert rows.is_stiff
    monkeypatch.setattr(new_rows, "_MOST_STEPS", 40)
    F = rows.refine(Z)
    assert not new_rows._are_unfinished(rows._evaluate(F, Z)[1]).any()
    monkeypatch.setattr(new_rows, "_MOST_STEPS", 5000)
    assert_allclose(F, replace(rows, is_stiff=False).refine(Z), atol=5e-3)


def test_the_defaults_and_the_grid_take_plain_steps():
    assert not fitted(6, 0.3)[0].is_stiff
    assert not fitted(6, 3, locations="grid", width=0.5)[0].is_stiff


@pytest.mark.parametrize("lambda1", [0.3, 3])
def test_a_row_is_refined_alike_alone_among_others_and_in_copies(lambda1):
    rows, Z = fitted(30, lambda1)
    order = np.random.default_rng(1).integers(10, size=50)
    F = rows.refine(Z[:, order])
    alone = np.hstack([rows.refine(Z[:, [row]]) for row in range(10)])
    assert_allclose(F, alone[:, order], atol=2e-3)
    assert_array_equal(rows.refine(Z[:, :0]), Z[:, :0])
