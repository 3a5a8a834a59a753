"""Each lesson's claims, checked by running the lesson at every value of its knobs."""

import itertools
import re
from functools import cache, partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics import adjusted_rand_score

from mtlcore import FETR, fsic_matrix
from mtlcore.base.stages import Work
from mtlcore.lessons import LESSONS
from mtlcore.lessons.lesson import gain_in_words
from mtlcore.study.dependence import measured
from tests.wording import UNREADABLE

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
WORK = Work()


@cache
def scene(slug, *values):
    return LESSONS[slug].scene(WORK, *values)


def facts(slug, *values):
    return scene(slug, *values).facts


def options(slug, knob=0):
    return list(LESSONS[slug].knobs[knob].options)


def scenes(slug):
    return [
        scene(slug, *each) for each in itertools.product(*(k.options for k in LESSONS[slug].knobs))
    ]


def rises(values):
    return bool((np.diff(list(values)) > 0).all())


def off_diagonal(matrix):
    return matrix[np.triu_indices(len(matrix), 1)]


@pytest.mark.parametrize("slug", LESSONS)
def test_a_lesson_explains_each_term_where_it_first_uses_it(slug):
    lesson = LESSONS[slug]
    for term in ("FSIC", "FETR", "ADMM", "Φ", "ridge", "tasks?", "labels?"):
        pattern = re.compile(rf"\b{term}\b( \()?", re.IGNORECASE)
        # The knobs and the reading stand between the question and the notice.
        between = [*(knob.label for knob in lesson.knobs), *(each.reading for each in scenes(slug))]
        first = pattern.search(" ".join([lesson.question, *between, lesson.notice]))
        assert first is None or first[1], term


@pytest.mark.parametrize("slug", LESSONS)
def test_every_reading_is_in_plain_numbers(slug):
    assert not [each.reading for each in scenes(slug) if UNREADABLE.search(each.reading)]


def test_a_gain_is_called_what_it_is():
    assert list(map(gain_in_words, (3.2, -3.2, -0.2))) == [
        "a gain of 3%",
        "a loss of 3%",
        "no change",
    ]


def test_sharing_helps_with_few_labels_and_related_tasks():
    at = partial(facts, "why-share")
    assert at(15, 0.95)["gain"] > 25
    assert rises(-at(labels, 0.95)["gain"] for labels in options("why-share")[1:])
    for relatedness in options("why-share", 1):
        assert abs(at(150, relatedness)["gain"]) < 2
        assert_allclose(at(150, relatedness)["errors"], 0.25, atol=0.03)
    for labels in (10, 15, 20, 30):
        assert at(labels, 0.0)["gain"] < -2
        assert rises(at(labels, each)["gain"] for each in options("why-share", 1))


def test_all_measures_see_both_lines_and_only_the_grid_the_curves():
    at, noises = partial(facts, "dependence"), options("dependence", 1)
    for shape in ("line", "opposite"):
        assert min(at(shape, 0.1).values()) > 0.8
        for measure in at(shape, 0.1):
            assert rises(-at(shape, noise)[measure] for noise in noises)
    for shape, noise in itertools.product(("parabola", "wave"), noises):
        seen = at(shape, noise)
        assert seen["correlation"] < 0.02
        assert seen["paired"] < min(0.1, seen["grid"] / 2)
    assert min(at(shape, 0.1)["grid"] for shape in ("parabola", "wave")) > 0.25
    assert max(max(at("none", noise).values()) for noise in noises) < 0.02


@pytest.mark.parametrize("curve", [np.square, lambda x: np.sin(3 * x)])
def test_it_takes_both_narrow_kernels_and_the_grid_to_see_a_curve(curve):
    x, noise = np.random.default_rng(0).standard_normal((2, 1000))
    seen = partial(fsic_matrix, np.column_stack([x, curve(x) + 0.1 * noise]))
    assert seen(width=0.5, locations="paired")[0, 1] < 0.1
    assert seen(width=4, locations="grid")[0, 1] < 0.1
    assert seen(width=0.5, locations="grid")[0, 1] > 0.25


def test_lambda1_gains_until_the_tasks_collapse():
    found = {value: facts("lambda1", value) for value in options("lambda1")}
    best = max(found, key=lambda value: found[value]["gain"])
    assert list(found[best]["fit"].experiment.train.counts) == [60] * 14
    assert found[best]["gain"] > 2
    assert rises(each["fsic"] for each in found.values())
    for value, each in found.items():
        has_collapsed = any("collapsed" in finding.text for finding in each["fit"].warnings())
        assert has_collapsed == (each["gain"] < -20) == (value >= 2 * best)


def test_lambda2_shields_the_unrelated_task_and_keeps_the_others_gain():
    exposed = facts("lambda2", 0.0)
    assert exposed["outsider"] < -50
    for value in options("lambda2")[2:]:
        shielded = facts("lambda2", value)
        assert shielded["outsider"] > -1
        assert shielded["related"] >= exposed["related"] > 15


def test_the_five_merge_and_let_go_together_even_above_the_mark():
    let_go_above_the_mark = []
    for value in options("lambda2"):
        fit = facts("lambda2", value)["fit"]
        before, after = measured(fit, "before"), measured(fit, "after")
        assert off_diagonal(after[:5, :5]).min() > 0.9
        assert 0 < before[5, :5].max() < 0.2
        is_let_go = after[5, :5].max() < 0.05
        assert is_let_go or after[5, :5].min() > 0.9
        if is_let_go and before[5, :5].max() > value / (2 * fit.settings.fsic.lambda1):
            let_go_above_the_mark.append(value)
    assert {0.1, 0.2, 0.3} <= set(let_go_above_the_mark)


def test_a_fixed_rho_fails_at_both_ends_and_an_adapted_one_nowhere():
    paths = {rho: facts("admm-rho", rho) for rho in options("admm-rho")}
    assert min(paths[0.01]["fixed"][-1], paths[1000]["fixed"][-1]) > 30
    assert paths[1000]["apart"] < 1e-3 < 0.05 < paths[0.01]["apart"]
    assert paths[1]["fixed"][-1] < 2
    assert max(path["adapted"][-1] for path in paths.values()) < 1


@pytest.mark.parametrize("n_clusters", options("clusters"))
def test_each_cluster_gives_an_eigenvalue_near_zero_until_the_groups_weaken(n_clusters):
    found = [facts("clusters", n_clusters, each) for each in options("clusters", 1)]
    assert rises(each["gap"] for each in found[1:])
    assert found[0]["gap"] < 0.02
    assert found[0]["found"] != n_clusters
    for clear in found[-2:]:
        graph, planted = clear["graph"], clear["truth"].clusters
        assert clear["found"] == np.sum(graph.eigenvalues < 0.05) == n_clusters
        assert adjusted_rand_score(planted, graph.clusters) == 1
        centres = [graph.embedding[planted == each].mean(axis=0) for each in range(n_clusters)]
        assert list(cdist(graph.embedding, centres).argmin(axis=1)) == list(planted)


def test_what_rho_eta_and_the_bounds_do():
    def path(knob, fact):
        return [facts("fetr", knob, level)[fact] for level in options("fetr", 1)]

    free = path("rho", "free")
    assert free == sorted(free, reverse=True)
    assert free[0] > free[-1] == 3
    assert rises(path("eta", "size")[::-1])
    assert path("bounds", "blank") == [["task"], [], [], [], ["task", "feature"]]


def test_the_two_matrices_find_the_planted_groups():
    found = facts("fetr", "rho", 3)
    for side, planted in (("task", "clusters"), ("feature", "feature_blocks")):
        learned = abs(off_diagonal(found["fit"].covariances.relations(side).matrix("correlation")))
        together = pdist(getattr(found["truth"], planted)[:, None]) == 0
        assert learned[together].mean() > 2 * learned[~together].mean()


def test_equal_bounds_are_ridge_with_far_too_heavy_a_penalty():
    found = facts("fetr", "bounds", 5)
    model, experiment = found["fit"].model, found["fit"].experiment
    penalty = model.eta_ + model.rho_ * model.upper_**2
    ridge = FETR(eta=penalty, rho=0).fit(experiment.X, experiment.train)
    assert_allclose(model.weights_, ridge.weights_, atol=1e-3)
    assert penalty > 20 * model.eta_
    assert found["gain"] < -25


def test_unrelated_tasks_can_be_made_to_look_related_at_a_loss():
    found = [facts("misleading", value) for value in options("misleading")]
    assert max(each["gain"] for each in found) < 0.5
    assert max(off_diagonal(each["true"]).mean() for each in found) < 0.05
    for forced in found[-2:]:
        assert forced["before"] < 0.1 < 0.8 < forced["after"]
        assert forced["gain"] < -20


def test_a_row_fills_its_gap_as_far_as_its_noise_is_common():
    at, shares, counts = partial(facts, "gaps"), options("gaps"), options("gaps", 1)
    for share in shares[1:]:
        errors = np.array([at(share, n)["error"] for n in counts])
        assert errors[1:].max() < errors[0]
        assert np.diff(errors).argmin() == 0
    for n in counts[1:]:
        assert rises(at(share, n)["gain"] for share in shares)
        # No fill can know the cell's own noise, unless the held-out value has leaked.
        assert all(at(share, n)["error"] > 0.85 * (1 - share) for share in shares)
    assert at(0.9, 4)["gain"] > 75


def test_a_row_adds_nothing_without_common_noise_or_other_measurements():
    gains = [facts("gaps", 0.0, n)["gain"] for n in options("gaps", 1)]
    assert -10 < min(gains) < 0 <= max(gains) < 1
    assert {facts("gaps", share, 0)["gain"] for share in options("gaps")} == {0}


def test_the_pictures_of_gaps_hold_still_and_show_every_point():
    for position in (0, 1):
        figures = [each.figures[position] for each in scenes("gaps")]
        (ranges,) = {(each.layout.xaxis.range, each.layout.yaxis.range) for each in figures}
        for trace in (trace for each in figures for trace in each.data):
            for values, (low, high) in zip((trace.x, trace.y), ranges, strict=True):
                assert low <= min(values) <= max(values) <= high
