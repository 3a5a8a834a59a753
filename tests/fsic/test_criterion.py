import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mtlcore import DataError, fsic_matrix
from mtlcore.fsic.criterion import Kernels
from mtlcore.fsic.solvers import Objective
from tests.fsic.oracle import literal_fsic, literal_objective, related_columns

REFERENCE = json.loads((Path(__file__).parents[1] / "fixtures" / "fsic.json").read_text())


@pytest.mark.parametrize("case", REFERENCE["cases"])
def test_agrees_with_an_outside_implementation(case):
    found = fsic_matrix(REFERENCE["S"], width=case["width"], locations=case["locations"])
    assert_allclose(found, case["fsic"], atol=1e-7)


@pytest.mark.parametrize("locations", ["paired", "grid"])
@pytest.mark.parametrize("width", [0.1, 0.5, 4, 50])
@pytest.mark.parametrize("tails", ["normal", "lognormal", "cauchy", "two values"])
def test_agrees_with_the_literal_formula(tails, width, locations):
    S = related_columns(1500 if tails == "lognormal" else 300)
    S = {
        "normal": S,
        "lognormal": np.exp(S),
        "cauchy": S / S[:, [4, 4, 0, 1, 2]],
        "two values": 1.0 * (S > 1),
    }[tails]
    expected = literal_fsic(S, width=width, locations=locations)
    assert_allclose(fsic_matrix(S, width=width, locations=locations), expected, atol=1e-6)


@pytest.mark.parametrize(("locations", "width"), [("paired", 4), ("paired", 1), ("grid", 0.5)])
def test_gradient_agrees_with_finite_differences_of_the_literal_objective(locations, width):
    rng = np.random.default_rng(1)
    S = related_columns(40)
    F = S + 0.1 * rng.standard_normal(S.shape)
    objective = Objective(S.T, Kernels.fit(S.T, width, locations, 100), 0.7, 0.2, np.float64)
    gradient = objective.gradient(objective.at(F.T)).T
    for direction in rng.standard_normal((4, *S.shape)):
        ahead, behind = (
            literal_objective(F + h * direction, S, 0.7, 0.2, width=width, locations=locations)
            for h in (1e-5, -1e-5)
        )
        assert np.vdot(gradient, direction) == pytest.approx((ahead - behind) / 2e-5, rel=1e-4)


def test_units_do_not_matter():
    S = related_columns()
    assert_allclose(
        fsic_matrix(S * [1, 1e-6, 1e6, 3, 1] + [0, 0, 0, 0, 1e9]), fsic_matrix(S), atol=1e-6
    )


def test_a_constant_column_depends_on_nothing():
    S = related_columns()
    found = fsic_matrix(np.column_stack([np.full(len(S), 0.1), S]))
    assert_allclose(found[0], [1, 0, 0, 0, 0, 0])
    assert_allclose(found[1:, 1:], fsic_matrix(S))


def test_a_grid_too_large_is_refused_with_the_remedy():
    with pytest.raises(DataError, match="Use paired locations"):
        fsic_matrix(
            np.random.default_rng(0).standard_normal((50, 139)), width=0.5, locations="grid"
        )


def test_gaps_are_refused_with_the_remedy():
    with pytest.raises(DataError, match="Keep only the rows that have every column"):
        fsic_matrix([[0, 1], [1, np.nan], [2, 0]])
