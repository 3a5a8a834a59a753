"""Each lesson's "what to notice", checked by running the lesson."""

from functools import partial

import numpy as np
import pytest

from mtlcore.base.stages import Work
from mtlcore.lessons import LESSONS

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
WORK = Work()


def facts(slug, *values):
    return LESSONS[slug].scene(WORK, *values).facts


def test_sharing_helps_with_few_labels_and_related_tasks():
    assert facts("why-share", 15, 0.95)["gain"] > 25
    assert abs(facts("why-share", 150, 0.95)["gain"]) < 2
    assert facts("why-share", 15, 0.0)["gain"] < 0


def test_only_the_grid_sees_the_parabola_and_the_wave():
    assert min(facts("dependence", "line", 0.1).values()) > 0.9
    assert max(facts("dependence", "none", 0.1).values()) < 0.02
    for shape in ("parabola", "wave"):
        seen = facts("dependence", shape, 0.1)
        assert seen["correlation"] < 0.02
        assert seen["paired"] < 0.1 < 0.25 < seen["grid"]


def test_lambda1_gains_until_the_tasks_collapse():
    weak, best, strong = (facts("lambda1", value) for value in (0.1, 0.4, 1.0))
    assert weak["fsic"] < best["fsic"] < 0.5 < 0.85 < strong["fsic"]
    assert strong["gain"] < -25 < weak["gain"] < 2 < best["gain"]


def test_lambda2_shields_the_unrelated_task_and_keeps_the_others_gain():
    exposed, shielded = facts("lambda2", 0.0), facts("lambda2", 0.2)
    assert exposed["outsider"] < -50 < -1 < shielded["outsider"]
    assert shielded["related"] >= exposed["related"] > 15


def test_a_fixed_rho_fails_at_both_ends_and_an_adapted_one_nowhere():
    paths = {rho: facts("admm-rho", rho) for rho in LESSONS["admm-rho"].knobs[0].options}
    assert min(paths[0.01]["fixed"][-1], paths[1000]["fixed"][-1]) > 30
    assert paths[1]["fixed"][-1] < 2
    assert max(path["adapted"][-1] for path in paths.values()) < 1


@pytest.mark.parametrize("n_clusters", [1, 2, 3, 4])
def test_each_cluster_gives_an_eigenvalue_near_zero(n_clusters):
    clear = facts("clusters", n_clusters, 0.95)
    assert clear["found"] == np.sum(clear["eigenvalues"] < 0.05) == n_clusters
    assert facts("clusters", n_clusters, 0.3)["gap"] < clear["gap"] / 2


def test_what_rho_eta_and_the_bounds_do():
    at = partial(facts, "fetr")
    assert at("rho", 1)["free"] > at("rho", 3)["free"] > at("rho", 5)["free"] == 3
    assert at("eta", 1)["size"] > at("eta", 3)["size"] > at("eta", 5)["size"]
    assert [at("bounds", level)["blank"] for level in (1, 3, 5)] == [
        ["task"],
        [],
        ["task", "feature"],
    ]


def test_unrelated_tasks_can_be_made_to_look_related_at_a_loss():
    forced = facts("misleading", 3.0)
    assert forced["before"] < 0.1 < 0.8 < forced["after"]
    assert forced["gain"] < -20
