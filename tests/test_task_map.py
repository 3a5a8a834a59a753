"""The tree of clusters, their names, the map, and the bands of large matrices."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import cut_tree
from scipy.spatial import Delaunay
from scipy.spatial.distance import pdist, squareform

from mtlcore import DataError, load_dataset, make_tasks, map_tasks, plots, run_study
from mtlcore.plots.cluster_views import ClusterViews
from mtlcore.plots.style import LIT, short_names
from mtlcore.plots.views import Views
from mtlcore.structure.bands import LONERS, Bands
from mtlcore.structure.names import name_clusters
from mtlcore.structure.tree import Tree
from mtlcore.study.clusters import _overlaps, stability_of
from mtlcore.study.dependence import of_labels, why_measurements
from tests.tables import coloured_parts, plots_table

LEADERBOARD = Path(__file__).parent / "fixtures" / "inputs" / "leaderboard.csv"


def random_strengths(n_tasks, seed=0):
    return np.corrcoef(np.random.default_rng(seed).normal(size=(n_tasks, 6))) ** 2


def blocks(*sizes, within=0.8, between=0.02):
    clusters = np.repeat(np.arange(len(sizes)), sizes)
    strengths = np.where(clusters[:, None] == clusters, within, between)
    return np.where(np.eye(len(clusters)), 1, strengths), clusters


@cache
def parts_run():
    return run_study({"learners": "ridge"}, load_dataset(coloured_parts(), targets=-60))


def test_every_level_is_scipys_and_lies_within_the_one_above():
    tree = Tree.of(random_strengths(30))
    for level in range(1, 31):
        assert_array_equal(tree.cut(level), cut_tree(tree.merges, level)[:, 0])
        assert len(set(zip(tree.cut(level), tree.cut(level + 1), strict=True))) == min(
            level + 1, 30
        )


def test_tied_heights_skip_no_level():
    assert [Tree.of(np.eye(5)).cut(level).max() + 1 for level in range(1, 6)] == [1, 2, 3, 4, 5]


def test_a_tree_is_turned_to_any_order_that_it_allows():
    tree = Tree.of(random_strengths(25))
    assert_array_equal(tree.turned_like(tree.order[::-1]).order, tree.order[::-1])


def test_the_larger_part_of_a_split_keeps_its_colour():
    fit, before = parts_run().at({"source": "fsic_before"}), None
    for level in range(1, 15):
        graph = Views.of(fit.at({"n_clusters": level}), "fsic").graph
        assert len(set(graph.colours)) == len(graph.colours)
        if before is not None:
            changed = graph.task_colours != before
            assert len(set(before[changed])) <= 1
            assert changed.sum() <= max(np.sum(before == before[changed][0]) / 2, 2)
        before = graph.task_colours


def test_weak_clusters_among_many_tasks_are_opened_though_the_eigengap_is_first():
    strengths, clusters = blocks(20, 20, 20, 20, within=0.4, between=0.1)
    tree, first_gap = Tree.of(strengths), np.r_[0, np.full(79, 0.9)]
    assert_array_equal(tree.cut(tree.readable_level(first_gap, strengths)), clusters)
    alike = blocks(80)[0]
    assert Tree.of(alike).readable_level(first_gap, alike) == 1


def test_a_cluster_is_found_again_at_any_level_of_a_refit():
    members = np.array([[1, 1, 1, 0, 0, 0, 0, 0]], dtype=bool)
    assert_allclose(_overlaps(members, Tree.of(blocks(3, 2, 3)[0]).branches()), [1])
    assert_allclose(_overlaps(members, Tree.of(blocks(2, 6)[0]).branches()), [2 / 3])


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("wing:red tail:red back:red wing:blue tail:blue back:blue", ["Red", "Blue"]),
        ("mathsA1 maths_b mathsC CodeOne CodeTwo CodeThree", ["Maths", "Code"]),
        ("iron_mg zinc_mg tin_mg Na_g K_g Ca_g", ["Like zinc_mg", "Like K_g"]),
        ("site_1 site_2 site_3 site_4 site_5 site_6", ["Like site_2", "Like site_5"]),
        ("größe_a größe_b größe_c HDL_1 HDL_2 HDL_3", ["Größe", "HDL"]),
    ],
)
def test_a_cluster_is_named_by_its_own_words_or_its_centre(names, expected):
    strengths, clusters = blocks(3, 3)
    strengths[[1, 4]] *= 1.1
    assert name_clusters(names.split(), clusters, strengths) == expected


def test_a_name_has_as_many_words_as_its_tasks_need_and_no_two_are_alike():
    words = ["red", "red", "pink", "red", *["oak"] * 8]
    names = [f"{word}_{row}{n}" for row, word in enumerate(words) for n in range(3)]
    strengths, clusters = blocks(9, 3, 15, 9)
    found = name_clusters(names, clusters, strengths)
    assert found == ["Red, pink", "Red", "Like oak_40", "Like oak_90"]
    strengths, clusters = blocks(3, 3, 30)
    assert name_clusters(names[:6] + ["x"] * 30, clusters, strengths)[:2] == ["Red", "Like red_10"]


@pytest.mark.parametrize("n_tasks", [2, 3, 4, 6, 14, 100])
@pytest.mark.parametrize("n_components", [2, 3])
def test_twins_lie_close(n_tasks, n_components):
    rng = np.random.default_rng(n_tasks)
    values = rng.normal(size=(n_tasks, 200))
    values[1] = values[0] + 0.14 * rng.normal(size=200)
    places = map_tasks(np.corrcoef(values) ** 2, n_components)
    assert np.linalg.norm(places[0] - places[1]) < 0.07
    assert squareform(pdist(places))[0, 2:].min(initial=1) > 0.1


def test_the_map_keeps_more_clusters_apart_than_it_has_axes():
    strengths, clusters = blocks(*[8] * 12, within=0.6)
    distances = squareform(pdist(map_tasks(strengths))) + 9 * np.eye(96)
    assert_array_equal(clusters[distances.argmin(axis=1)], clusters)


def test_a_map_stays_near_its_start_and_bad_input_is_explained():
    strengths = random_strengths(40)
    start = map_tasks(strengths)[:, ::-1]
    assert np.abs(map_tasks(strengths**0.98, start=start) - start).mean() < 0.03
    assert np.isfinite(map_tasks(np.ones((3, 3)))).all()
    assert map_tasks([[1]]).shape == (1, 2)
    with pytest.raises(DataError, match="tasks × tasks"):
        map_tasks(np.ones((2, 3)))
    with pytest.raises(DataError, match="start must have the shape"):
        map_tasks(strengths, 3, start=start)


def test_five_hundred_tasks_are_all_drawn_with_a_named_band_for_each_cluster():
    strengths, clusters = blocks(200, 150, 148, 1, 1)
    names = [f"{['oak', 'elm', 'ash', 'yew', 'fir'][c]} {n}" for n, c in enumerate(clusters)]
    figure = plots.dependence_figure({"Φ": strengths}, names)
    assert figure.data[0].z.shape == (500, 500)
    assert not figure.layout.yaxis.showticklabels
    labels = [note for note in figure.layout.annotations if note.name]
    assert {note.text for note in labels} == {"Oak", "Elm", "Ash", LONERS}
    assert np.count_nonzero(np.diff(clusters[figure.layout.meta["rows"]])) == 4


def test_a_zoom_names_every_row_at_full_size_and_goes_deeper():
    inner = blocks(40, 40, within=0.9, between=0.2)[0]
    strengths, names = blocks(80, 80, within=0.3)[0], [f"t{n}" for n in range(160)]
    strengths[:80, :80] = inner
    bands = Bands(np.arange(160), Bands.along(np.arange(160), np.arange(160) // 80, "AB").bands)
    once = bands.zoomed(5, strengths, names)
    twice = once.zoomed(50, strengths, names)
    assert (sorted(once.rows), sorted(twice.rows)) == (list(range(80)), list(range(40, 80)))
    assert twice.zoomed(50, strengths, names) is twice
    assert bands.zoomed(999, strengths, names) is bands
    layout = plots.dependence_figure({"Φ": strengths}, names, rows=once).layout
    assert layout.yaxis.showticklabels
    assert layout.height / 80 > layout.yaxis.tickfont.size >= 11


def test_a_cut_view_keeps_tasks_of_every_cluster():
    strengths, clusters = blocks(90, 6, 3, 1)
    bands = Bands.along(np.arange(100), clusters, "ABCD")
    assert np.bincount(clusters[bands.strongest(strengths, 20)]).tolist() == [16, 2, 1, 1]


def test_each_colour_bar_stands_beside_its_own_picture_and_the_change_is_the_difference():
    views = Views.of(parts_run(), "fsic", shows_change=True)
    figure, refiner = views.dependence(), views.fit.refiner
    layout, rows = figure.layout, figure.layout.meta["rows"]
    assert layout.coloraxis.colorbar.x == layout.xaxis.domain[1] < layout.xaxis2.domain[0]
    assert layout.coloraxis2.colorbar.x == layout.xaxis2.domain[1] < layout.xaxis3.domain[0]
    change = (refiner.fsic_ - refiner.initial_fsic_)[np.ix_(rows, rows)]
    assert_allclose(np.nan_to_num(figure.data[1].customdata), change, atol=1e-6)


def test_the_map_has_a_region_a_label_and_a_legend_line_for_each_cluster():
    shown = ClusterViews.tested(Views.of(parts_run(), "fsic"))
    figure, graph = shown.map(), shown.graph
    assert sorted(graph.titles) == ["Blue", "Olive", "Red", "White"]
    texts, points = [note.text for note in figure.layout.annotations], figure.data[-1]
    for title, region in zip(graph.titles, figure.layout.shapes, strict=True):
        assert f"<b>{title}</b>" in texts
        assert any(text.endswith(f"●</span> {title} (15)") for text in texts)
        corners = [each.split(",") for each in region.path.strip("MZ").split("L")]
        is_inside = Delaunay(np.float64(corners)).find_simplex(np.c_[points.x, points.y]) >= 0
        assert {graph.titles[cluster] for cluster in graph.clusters[is_inside]} == {title}


@pytest.mark.parametrize(("chosen", "n_lit"), [({"task": 7}, 1), ({"cluster": 7}, 15)])
def test_a_selection_is_lit_in_every_picture(chosen, n_lit):
    views = Views.of(parts_run(), "fsic")
    shown = ClusterViews(views, ClusterViews.tested(views).refits, **chosen)
    assert (len(shown.lit), 7 in shown.lit) == (n_lit, True)
    assert len(next(each for each in shown.map().data if each.marker.color == LIT).x) == n_lit
    for figure in (shown.tree(), shown.togetherness()):
        (box,) = [s for s in figure.layout.shapes if s.type == "rect" and s.line.color == LIT]
        assert (
            sorted(figure.layout.meta["rows"][int(box.y0 + 0.5) : int(box.y1 + 0.5)]) == shown.lit
        )


@pytest.mark.parametrize("n_noise_features", [0, 5])
def test_without_useful_features_the_measurements_give_the_map(n_noise_features):
    table = pd.read_csv(LEADERBOARD)
    noise = np.random.default_rng(0).normal(size=(len(table), n_noise_features))
    table = pd.DataFrame(noise).add_prefix("x").join(table)
    run = run_study({"method": "ridge"}, load_dataset(table, targets=-12))
    expected = np.repeat(["Maths", "Code", "Facts"], 4).tolist()
    for found in (run.clusters(), stability_of(run, "fsic").table()):
        assert (found["name"].tolist(), found["reliable"].all()) == (expected, True)
    figure = plots.study_figure(run, "dependence")
    assert np.nanmax(figure.data[0].z) > 0.5
    assert "<b>r² of the measurements</b>" in [note.text for note in figure.layout.annotations]
    assert "measurements" in Views.of(run, "fsic").main_finding()


def test_labels_that_are_hidden_on_purpose_do_not_make_features_useless():
    table = make_tasks(n_features=50, noise=1)[0].table
    run = run_study({"split": {"labels_per_task": 10}}, load_dataset(table, targets=-12))
    assert why_measurements(run) is None


def test_correlations_with_gaps_use_each_pairs_rows_without_far_outliers():
    table = plots_table(missing=0.3)
    run = run_study({"split": {"validation": 0, "test": 0}}, load_dataset(table, plain=True))
    expected = table[run.dataset.task_names].corr() ** 2
    assert_allclose(of_labels(run.work, run.on_all_labels(), "correlation"), expected)
    table.loc[table["wheat"].first_valid_index(), "wheat"] = 1e6
    run = run_study({}, load_dataset(table, plain=True))
    assert_allclose(of_labels(run.work, run.on_all_labels(), "correlation"), expected, atol=0.05)


def test_shortened_names_stay_distinct():
    names = [f"LOG PLASMA PROTEIN BINDING ({each}) (% unbound)" for each in ("HUMAN", "RAT")]
    human, rat = short_names(names)
    assert ("HUMAN" in human, "RAT" in rat) == (True, True)
    sizes = ["small", "very small", "large"]
    lipids = [f"Serum lipids: {a} in {b} HDL (mmol/L)" for a in ("esters", "fats") for b in sizes]
    assert short_names(lipids)[:2] == ["Serum …esters in small…", "Serum …esters in very small…"]
    rng = np.random.default_rng(0)
    for _ in range(50):
        middles = {"".join(rng.choice(list("ab "), 25)) for _ in range(8)}
        labels = short_names([f"{'x' * 15}{middle}{'y' * 15}" for middle in middles])
        assert len(set(labels)) == len(middles)


@pytest.mark.parametrize("source", ["fsic_after", "labels"])
def test_noise_that_the_tree_puts_into_a_reliable_cluster_is_not_counted(source):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(150, 8))).add_prefix("noise")
    dataset = load_dataset(coloured_parts().join(noise), targets=-68)
    study = {"learners": "ridge", "clusters": {"source": source, "n_clusters": 4}}
    found = stability_of(run_study(study, dataset), "fsic")
    assert found.is_reliable[found.graph.clusters[60:]].sum() >= 4
    assert found.reliable_tasks[60:].sum() <= 1


def test_the_exported_map_has_the_tables_clusters():
    run = run_study({"method": "fetr"}, make_tasks(relatedness=0.7, n_rows=200)[0])
    names = run.clusters()["name"]
    hover = plots.study_figure(run, "embedding", of="exported").data[-1].hovertext
    assert [text.split(": ")[-1] for text in hover] == names.tolist()
    assert plots.study_figure(run, "tree", of=["exported", names[0]]).layout.meta["rows"] == [
        task for task in run_order(run) if names[task] == names[0]
    ]


def run_order(run):
    return Views.exported(run).graph.tree.order


def test_a_name_keeps_a_phrase_whole_and_has_no_filler_words():
    names = [f"Over the last weeks, how often: {n}" for n in "abc"]
    names += [f"Fractional anisotropy {n}" for n in "abc"]
    strengths, clusters = blocks(3, 3)
    assert name_clusters(names, clusters, strengths) == ["Weeks", "Fractional anisotropy"]
