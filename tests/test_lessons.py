"""Each lesson's claims, checked by running the lesson at every value of its knobs."""

import itertools
import re
from functools import cache, partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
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


def opening(slug):
    """The facts of the scene that a student sees first."""
    return facts(slug, *(knob.default for knob in LESSONS[slug].knobs))


# Each term, and words that the sentence of its first use has if it explains it.
EXPLANATIONS = {
    "FSIC": "is a measure",
    "FETR": "is a method",
    "ADMM": "is a way",
    "Φ": "from 0 to 1",
    "tasks?": "things? to predict",
    "labels?": "known answer",
    "λ1": "is a reward",
    "λ2": "is a small charge",
}


@pytest.mark.parametrize("slug", LESSONS)
def test_a_lesson_explains_each_term_where_it_first_uses_it(slug):
    lesson = LESSONS[slug]
    between = [*(knob.label for knob in lesson.knobs), *(each.reading for each in scenes(slug))]
    sentences = " ".join([lesson.question, *lesson.steps, *between, lesson.notice]).split(". ")
    for term, explanation in EXPLANATIONS.items():
        first = next((each for each in sentences if re.search(rf"(?i)\b{term}\b", each)), None)
        assert first is None or re.search(explanation, first), term


@pytest.mark.parametrize("slug", ["admm-rho", "fetr"])
def test_the_solvers_lessons_need_no_mathematics(slug):
    lesson = LESSONS[slug]
    words = [lesson.title, lesson.question, *lesson.steps, lesson.notice]
    words += [knob.words(option) for knob in lesson.knobs for option in knob.options]
    for each in scenes(slug):
        words += [each.reading, *(figure.to_json(engine="json") for figure in each.figures)]
    jargon = r"[$Α-ω‖]|\\u03|\b(norm|eigen\w+|covariance|precision|matrix|minimis\w+|ridge)\b"
    assert not re.findall(jargon, " ".join(words))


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
    assert opening("why-share")["gain"] > 25
    assert rises(-at(labels, 0.95)["gain"] for labels in options("why-share")[1:])
    for relatedness in options("why-share", 1):
        assert abs(at(150, relatedness)["gain"]) < 2
        assert_allclose(at(150, relatedness)["errors"], 0.25, atol=0.03)
    for labels in (10, 15, 20, 30):
        assert at(labels, 0.0)["gain"] < -2
        assert rises(at(labels, each)["gain"] for each in options("why-share", 1))


def test_all_measures_see_both_lines_and_only_the_grid_the_curves():
    at, noises = partial(facts, "dependence"), options("dependence", 1)
    assert [measure for measure, value in opening("dependence").items() if value > 0.1] == ["grid"]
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
    assert found[best] is opening("lambda1")
    assert found[best]["gain"] > 2 and abs(found[0.1]["gain"]) < 0.5
    before, after = (off_diagonal(measured(found[best]["fit"], at)) for at in ("before", "after"))
    assert (after - before)[before > 0.3].mean() > 0.1
    assert (found[0.8]["fit"].gains("validation").per_task < 0).mean() > 0.5
    assert rises(each["fsic"] for each in found.values())
    for value, each in found.items():
        has_collapsed = any("collapsed" in finding.text for finding in each["fit"].warnings())
        assert has_collapsed == (each["gain"] < -20) == (value >= 2 * best)


def test_lambda2_shields_the_unrelated_task_and_keeps_the_others_gain():
    exposed, first = facts("lambda2", 0.0), opening("lambda2")
    after = measured(first["fit"], "after")
    assert first["outsider"] > 0 and after[5, :5].max() < 0.05
    assert off_diagonal(after[:5, :5]).min() > 0.9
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


def test_at_first_the_partners_disagree_and_then_meet_at_the_best_answer():
    path = opening("admm-rho")["fixed"]
    assert abs(path.puller - path.trimmer).max() > 0.2
    assert_allclose([path.puller[10:], path.trimmer[10:]], path.best, atol=0.01)
    assert path.to_go[-1] < 1


def test_a_loose_spring_disagrees_a_stiff_one_crawls_and_an_adjusting_one_arrives():
    paths = {rho: facts("admm-rho", rho) for rho in options("admm-rho")}
    loose, stiff = paths[0.01]["fixed"], paths[1000]["fixed"]
    assert (abs(loose.puller - loose.trimmer) > 0.3).sum() > 25
    assert abs(stiff.puller - stiff.trimmer).max() < 1e-3
    assert np.ptp(stiff.puller) < 0.02 < abs(stiff.best - stiff.puller[-1])
    assert min(loose.to_go[-1], stiff.to_go[-1]) > 30
    assert max(path["adapted"].to_go[-1] for path in paths.values()) < 1


def test_the_lesson_on_clusters_opens_with_the_planted_ones():
    first = opening("clusters")
    assert adjusted_rand_score(first["truth"].clusters, first["graph"].clusters) == 1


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
        centres = [graph.embedding()[planted == each].mean(axis=0) for each in range(n_clusters)]
        assert list(cdist(graph.embedding(), centres).argmin(axis=1)) == list(planted)


def fetr_path(knob, fact):
    return [facts("fetr", knob, level)[fact] for level in options("fetr", 1)]


def test_enough_sharing_leaves_the_three_bases_and_too_much_loses_them():
    bases, gains = fetr_path("rho", "bases"), fetr_path("rho", "gain")
    assert bases == sorted(bases, reverse=True)
    assert bases[0] > 6 and opening("fetr")["bases"] == 3 > bases[-1]
    assert opening("fetr")["gain"] == max(gains) > 10 > -25 > gains[-1]


def test_shrinking_and_a_high_price_make_the_recipes_fade():
    for knob in ("eta", "bounds"):
        assert rises(-np.linalg.norm(fit.model.weights_) for fit in fetr_path(knob, "fit"))
    assert fetr_path("bounds", "blank") == [[], [], [], [], ["task", "feature"]]
    assert fetr_path("bounds", "bases")[-1] == 0


def test_each_picture_of_fetr_opens_with_three_red_blocks():
    truth, figures = opening("fetr")["truth"], scene("fetr", "rho", 3).figures
    tasks, inputs = truth.clusters, truth.feature_blocks
    assert list(np.bincount(tasks)) == [4, 4, 4] and len(inputs) == 15
    sides = [(inputs, tasks), (tasks, tasks), (inputs, inputs)]
    for figure, (rows, columns) in zip(figures, sides, strict=True):
        cells = figure.data[0].z / figure.layout.coloraxis.cmax
        in_block = rows[:, None] == columns
        assert cells[in_block].min() > 0
        assert cells[in_block].mean() > 0.6 > 0.2 > abs(cells[~in_block]).mean()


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
    for forced in (opening("misleading"), found[-1]):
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
    assert at(0.9, 4)["gain"] > 75 > opening("gaps")["gain"] > 30


def test_a_row_adds_nothing_without_common_noise_or_other_measurements():
    gains = [facts("gaps", 0.0, n)["gain"] for n in options("gaps", 1)]
    assert -10 < min(gains) < 0 <= max(gains) < 1
    assert {facts("gaps", share, 0)["gain"] for share in options("gaps")} == {0}


@pytest.mark.parametrize("slug", ["gaps", "admm-rho"])
def test_the_pictures_hold_still_and_show_every_point(slug):
    for position in (0, 1):
        figures = [each.figures[position] for each in scenes(slug)]
        (ranges,) = {(each.layout.xaxis.range, each.layout.yaxis.range) for each in figures}
        for trace in (trace for each in figures for trace in each.data):
            for values, (low, high) in zip((trace.x, trace.y), ranges, strict=True):
                assert low <= min(values) <= max(values) <= high
