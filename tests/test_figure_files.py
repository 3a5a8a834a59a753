"""Figures as files for a paper, from Python and from the command line."""

import asyncio
import io
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pypdfium2
import pytest
from click.testing import CliRunner
from PIL import Image

import mtlcore
from mtlcore import DataError, plots
from mtlcore.cli import main
from mtlcore.plots.by_name import COMPARISON_FIGURES, STUDY_FIGURES
from mtlcore.plots.saving import on_paper, render
from tests.recipes import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
NAMES = ["$ per $", "<b>fat</b> & oil"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def run():
    generator = {"n_tasks": 4, "n_clusters": 2, "n_features": 4}
    study = {"data": {"name": "generated", "generator": generator}, "learners": "ridge"}
    return mtlcore.run_study(study)


def bars():
    return plots.gain_figure(np.array([4.0, -2.0]), NAMES, unit="gypsum by weight", height=240)


def texts(svg):
    nodes = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    return ["".join(node.itertext()) for node in nodes]


def command(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def listed(folder):
    return {path.name for path in Path(folder).glob("[!.]*")}


def test_the_three_formats_show_one_whole_picture_with_names_as_text(chromium):
    files = render({f"a.{each}": on_paper(bars()) for each in ("svg", "png", "pdf")})
    assert set(NAMES) <= set(texts(files["a.svg"]))
    png = Image.open(io.BytesIO(files["a.png"])).convert("RGBA")
    assert png.size == (3 * 720, 3 * 240) and png.getpixel((0, 0)) == (255, 255, 255, 255)
    (page,) = pypdfium2.PdfDocument(files["a.pdf"])
    assert all(name in page.get_textpage().get_text_range() for name in NAMES)

    def extent_of_ink(image):
        return image.convert("L").point(lambda grey: 255 * (grey < 100)).getbbox()

    # A point is 4/3 of a pixel. A page that is shifted would cut the axis' title.
    printed = page.render(scale=4).to_pil()
    np.testing.assert_allclose(extent_of_ink(printed), extent_of_ink(png), atol=5)


def test_a_file_is_replaced_only_on_request_and_no_own_work_is_lost(chromium):
    figure = bars()

    async def in_a_notebook():
        return plots.save_figure(figure, "paper/gain.svg", width=500)

    path = asyncio.run(in_a_notebook())
    assert ElementTree.parse(path).getroot().get("width") == "500"
    assert figure == bars()
    with pytest.raises(DataError, match="overwrite=True"):
        plots.save_figure(figure, path)
    path.write_text("retouched")
    with pytest.warns(UserWarning, match="replaced-1"):
        plots.save_figure(figure, path, overwrite=True)
    assert Path("paper/replaced-1/gain.svg").read_text() == "retouched"
    assert texts(path.read_bytes())


def test_an_animation_is_saved_as_one_frame_without_its_player(run):
    replay = plots.study_figure(run, "admm_replay")
    for frame, shown in ((None, 0), (-1, -1)):
        still = on_paper(replay, frame=frame)
        assert not (still.frames or still.layout.sliders or still.layout.updatemenus)
        assert still.layout.title.text == replay.frames[shown].layout.title.text
        np.testing.assert_array_equal(still.data[0].z, replay.frames[shown].data[0].z)
    assert replay.layout.sliders
    with pytest.raises(DataError, match="no frame 999"):
        on_paper(replay, frame=999)


@pytest.mark.parametrize(
    ("path", "options", "words"),
    [("a.jpg", {}, "End it in"), ("a", {}, "End it in"), ("a.pdf", {"width": 7}, "width")],
)
def test_bad_requests_are_explained(path, options, words):
    with pytest.raises(DataError, match=words):
        plots.save_figure(bars(), path, **options)


@pytest.mark.parametrize("lacking", ["extra", "browser"])
@pytest.mark.parametrize(
    "arguments", [("figure", "voters", "all"), ("compare", "voters", "--figures", "pdf")]
)
def test_what_is_missing_gets_one_line_before_any_work(lacking, arguments, monkeypatch):
    if lacking == "extra":
        monkeypatch.setitem(sys.modules, "kaleido", None)
    monkeypatch.setenv("BROWSER_PATH", "no-browser")
    result = command(*arguments, "--out", "out")
    (line,) = result.output.splitlines()
    assert result.exit_code == 1 and not Path("out").exists()
    assert {"extra": "pip install 'mtlcore[figures]'", "browser": "BROWSER_PATH"}[lacking] in line


def test_the_renderer_is_not_imported_until_it_is_needed():
    check = "import sys, mtlcore.cli.compare; sys.exit('choreographer' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_the_command_follows_its_flags_and_adds_to_a_folder(chromium):
    quick = "figure", "voters", "--learners", "ridge", "--format", "svg"
    assert command(*quick, "dependence", "--lambda1", "0.5", "--lambda2", "0.4").exit_code == 0
    assert "↑ pulled0.4↓ pushed" in texts(Path("figures/dependence.svg").read_bytes())
    assert command(*quick, "pair", "--of", "PID", "--of", "DoleLR", "--overwrite").exit_code == 0
    assert {"PID", "DoleLR"} <= set(texts(Path("figures/pair.svg").read_bytes()))
    assert listed("figures") == {"dependence.svg", "pair.svg"}
    for names, words in (
        (["pair"], "--overwrite"),
        (["heatmap"], "'dependence'"),
        (["weights", "timeline"], "no subjects"),
    ):
        result = command(*quick, *names)
        assert result.exit_code == 1 and words in result.output.splitlines()[-1]
    assert listed("figures") == {"dependence.svg", "pair.svg"}


def test_all_saves_what_the_data_allows_and_names_the_rest(chromium):
    data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=4, n_rows=120)
    data.table.to_csv("own.csv", index=False)
    flags = "--targets", "-4", "--learners", "ridge", "--format", "svg"
    result = command("figure", "own.csv", "all", *flags)
    assert result.exit_code == 0
    left_out = {name for name in STUDY_FIGURES if f"{name}.svg" not in listed("figures")}
    assert left_out == {
        *("true_task_matrix", "true_feature_matrix", "linked_pairs"),
        *("effects", "timeline", "measure_next", "curved_pairs"),
    }
    assert all(name in result.stderr for name in left_out)
    assert all(len(texts(path.read_bytes())) > 3 for path in Path("figures").glob("*.svg"))


def test_a_comparison_saves_its_figures_beside_its_tables(chromium):
    quick = "compare", "voters", "--methods", "fetr", "--repeats", "3", "--figures", "svg"
    assert "--out" in command(*quick).output
    assert command(*quick, "--out", "out").exit_code == 0
    assert "summary.csv" in listed("out")
    assert "FETR" in texts(Path("out/methods.svg").read_bytes())
    assert "PID" in texts(Path("out/task_gains.svg").read_bytes())


@pytest.mark.parametrize(
    ("name", "of", "words"),
    [
        ("dependence", "labels", "of labels"),
        ("dependence", ["grid", "no_sparsity"], "with λ2 = 0"),
        ("task_matrix", "precision", "Task precision"),
        ("true_feature_matrix", (), "True feature correlation"),
        ("embedding", "3d", "scatter3d"),
        ("pair", ["t4", "t1"], "'text': 't4'"),
    ],
)
def test_of_makes_the_choices_that_a_page_offers(run, name, of, words):
    assert words in str(plots.study_figure(run, name, of=of).to_dict())


def test_of_chooses_a_target_of_the_groups():
    table = mtlcore.load_dataset("voters").table
    dataset = mtlcore.load_dataset(table, targets=["selfLR", "PID"], task_column="income")
    run = mtlcore.run_study({}, dataset)
    assert plots.study_figure(run, "effects", of="PID").layout.yaxis.title.text.startswith("PID")
    with pytest.raises(DataError, match="no effect 'height'"):
        plots.study_figure(run, "effects", of=["PID", "height"])


@pytest.mark.parametrize(
    ("name", "of", "words"),
    [
        ("weights", "t1", "no choice"),
        ("eta_sweep", "t1", "no choice"),
        ("pair", "t1", "two different"),
        ("pair", ["t1", "t9"], "no task 't9'"),
        ("task_matrix", "inverse", "'precision'"),
    ],
)
def test_a_choice_that_does_not_exist_is_explained(run, name, of, words):
    with pytest.raises(DataError, match=words):
        plots.study_figure(run, name, of=of)


def test_the_docs_list_every_figure():
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    assert [name for name in (*STUDY_FIGURES, *COMPARISON_FIGURES) if f"`{name}`" not in page] == []
