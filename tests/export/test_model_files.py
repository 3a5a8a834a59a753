import io
import json
import pickle
import shutil
import tracemalloc
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import msgspec
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from pandas.testing import assert_frame_equal

from mtlcore import DataError, export_results, load_dataset, load_model, make_tasks, run_study
from mtlcore.base.limits import MOST_BYTES
from mtlcore.base.parts import Linear, NotStorableError, Part
from mtlcore.base.stages import Work
from mtlcore.cli import main
from mtlcore.study.model_file import RefitWarning, model_from_bytes, model_to_bytes
from tests.tables import health_table, odd_names_table, predictions_table, sites_table

PINNED = Path(__file__).parents[1] / "fixtures" / "model-v1"

pytestmark = pytest.mark.filterwarnings("ignore:(Rows with|The new rows have):UserWarning")


def health(**options):
    table = health_table(60).assign(day=pd.date_range("2024-01-01", periods=60), secret="x")
    features = ["age", "site", "day"]
    targets = ["bmi", "weight", "waist", "diabetic"]
    return load_dataset(table, targets=targets, features=features, log="waist", **options)


NEW = health().table[:9].assign(age=lambda table: table["age"] + 1)

CASES = {
    "auto": ({}, health),
    "some tasks": ({"method": "joint", "tasks": [0, 3], "coverage": 0.8}, health),
    "tuned fsic": ({"method": "fsic", "tuned": True}, health),
    "rival": ({"method": "mtfl"}, lambda: health(time="day")),
    "classes": ({}, lambda: load_dataset(health_table(60), targets=["site", "bmi"])),
    "codes as text": (
        {"method": "ridge"},
        lambda: load_dataset(
            sites_table(60).assign(lot=["01", "1.10", "1.1"] * 20), targets="effect", as_text="lot"
        ),
    ),
    "odd names": ({"method": "fetr"}, lambda: load_dataset(odd_names_table(), targets=-10)),
    "grouped": ({"method": "auto"}, lambda: load_dataset(sites_table(60), task_column="site")),
    "mixed": ({}, lambda: load_dataset(sites_table(60), task_column="site")),
    "pooled": ({"method": "pooled"}, lambda: load_dataset(sites_table(60), task_column="site")),
    "learners": ({"method": "stacking", "learners": "extra_trees"}, health),
    "predictions": ({}, lambda: load_dataset(predictions_table(60))),
    "sample": ({"method": "fetr", "data": {"name": "voters"}}, lambda: None),
    "generated": ({"method": "ridge", "data": {"name": "generated"}}, lambda: None),
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.mtl"
    path.write_bytes(model_to_bytes(run_study({}, health())))
    return path


def rewritten(source, target, **changes):
    """The model file with members, named without their suffix, replaced or left out."""
    with ZipFile(source) as old, ZipFile(target, "w", ZIP_DEFLATED) as new:
        for name in old.namelist():
            if (content := changes.get(Path(name).stem, old.read(name))) is not None:
                new.writestr(name, content)
    return target


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case", CASES)
def test_a_saved_model_predicts_new_rows_as_its_run_does(case):
    study, data = CASES[case]
    run = run_study(study, data())
    model = model_from_bytes(model_to_bytes(run), Work())
    # Not the training rows themselves, which only the run can recognise.
    rows = run.dataset.table[::7].copy()
    rows[rows[list(run.dataset.roles.inputs)].select_dtypes("number").columns] += 0.5
    for name in ("predict", "fill", "predict_interval", "predict_classes"):
        assert_frame_equal(getattr(model, name)(rows), getattr(run, name)(rows), rtol=1e-4)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case", ["tuned fsic", "codes as text", "odd names", "predictions"])
def test_a_model_with_its_data_is_a_whole_run(case):
    study, data = CASES[case]
    run = run_study(study | {"model_with_data": True}, data())
    model = model_from_bytes(model_to_bytes(run), Work())
    assert model.notes == []
    assert "secret" not in model.dataset.table
    assert_frame_equal(model.dataset.features, run.dataset.features)
    assert_frame_equal(model.predict_interval(), run.predict_interval())


def test_opening_fits_nothing_and_gives_no_rows(saved):
    stages = set()
    model = load_model(saved, progress=lambda stage, done: stages.add(stage))
    model.predict_interval(NEW)
    assert stages == {"Predicting"}
    with pytest.raises(DataError, match="holds no rows"):
        model.predict()
    with pytest.raises(AttributeError, match="--model-with-data"):
        model.verdicts()


@pytest.mark.parametrize(
    ("method", "roles"),
    [
        ("auto", {"identifiers": "patient", "group": "doctor"}),
        ("auto", {"features": ["age", "doctor"]}),
        ("mixed", {"task_column": "doctor"}),
        ("mixed", {"task_column": "doctor", "targets": "a"}),
        ("fetr", {"task_column": "doctor", "targets": "a"}),
        ("fsic", {"task_column": "doctor", "targets": "a"}),
    ],
)
def test_a_model_file_holds_no_name_and_no_column_of_labels(method, roles):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 3)), columns=["age", "a", "b"])
    table["patient"] = [f"Okafor {number}" for number in range(60)]
    table["doctor"] = ["Lindqvist", "Moreau", "Takahashi", "Varga"] * 15
    dataset = load_dataset(table, **{"targets": ["a", "b"], "features": ["age"]} | roles)
    content = model_to_bytes(run_study({"method": method}, dataset))
    with ZipFile(io.BytesIO(content)) as archive:
        members = b"".join(map(archive.read, archive.namelist()))
    for name in ("Okafor", *table["doctor"].unique()):
        assert name.lower().encode() not in members.lower()
    # A column's deciles stay, to tell new rows' units.
    labels = table["a"].to_numpy()
    assert sum(x.tobytes() in members or x.byteswap().tobytes() in members for x in labels) < 15
    found = model_from_bytes(content, Work()).predict(table[:4])
    assert found["a"].notna().all()


@pytest.mark.parametrize("method", ["joint", "gpmtl"])
def test_a_kernel_does_not_keep_the_order_of_the_rows(method):
    dataset = make_tasks(n_tasks=2, n_clusters=1, n_features=1, n_rows=30)[0]
    part = model_from_bytes(model_to_bytes(run_study({"method": method}, dataset)), Work())
    part = part.predictor.forecaster.part
    kernel = part.sets[0].process if method == "joint" else part.inner.parts[0]
    assert len(kernel.centres) == 30 and (np.diff(kernel.centres[:, 0]) > 0).all()


class Unlisted(Part, frozen=True, tag="unlisted"):
    held: object


def refuse(part):
    raise NotStorableError


@pytest.mark.parametrize("frozen", [refuse, Unlisted, lambda part: Unlisted(object())])
def test_a_method_that_cannot_be_stored_writes_no_model_unless_asked(frozen, tmp_path, monkeypatch):
    monkeypatch.setattr(Linear, "frozen", lambda part: frozen(part))
    dataset = load_dataset(sites_table(60), targets="effect")
    written = export_results(run_study({"method": "fetr"}, dataset), tmp_path / "plain")
    assert "model.mtl" not in {path.name for path in written}
    assert "--model-with-data" in (tmp_path / "plain" / "report.html").read_text("utf-8")
    run = run_study({"method": "fetr", "model_with_data": True}, dataset)
    export_results(run, tmp_path / "asked")
    assert_frame_equal(load_model(tmp_path / "asked" / "model.mtl").predict(), run.predict())


def test_the_same_run_gives_the_same_file(saved):
    assert model_to_bytes(run_study({}, health())) == saved.read_bytes()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_model_that_cannot_be_used_is_refused_and_never_run(saved, tmp_path):
    with ZipFile(saved) as archive:
        stored = msgspec.msgpack.decode(archive.read("model.msgpack"))
    stored["part"]["features"]["mean"] = ["<f8", [2, 2], bytes(32)]
    for content in (pickle.dumps(Trap(tmp_path / "ran")), msgspec.msgpack.encode(stored), b""):
        with pytest.raises(DataError, match="damaged"):
            load_model(rewritten(saved, tmp_path / "other.mtl", model=content))
    assert not (tmp_path / "ran").exists()


def test_a_refit_that_differs_says_so(tmp_path):
    with ZipFile(path := PINNED / "fsic.mtl") as archive:
        manifest = json.loads(archive.read("manifest.json"))
    manifest["probe"][0][0] += 1
    with pytest.warns(RefitWarning, match="fitted again"):
        load_model(rewritten(path, tmp_path / "other.mtl", manifest=json.dumps(manifest)))
    with pytest.raises(DataError, match="table in the model file is damaged"):
        load_model(rewritten(path, tmp_path / "other.mtl", table="a,b\n1,2\n"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"manifest": None}, "not a model file"),
        ({"manifest": "[1]"}, "not a model file"),
        ({"manifest": '{"format": "mtlcore-model", "version": 3}'}, "format 3.*Upgrade"),
        ({"manifest": " " * 2**25}, "expands to more than the limit"),
        ({"study": '{"format": "mtlcore-study", "model_with_data": true}'}, "damaged"),
        ({"model": None}, "damaged"),
        ({"model": "a,b\n1,2\n"}, "damaged"),
    ],
)
def test_a_wrong_member_is_named(saved, tmp_path, changes, message):
    with pytest.raises(DataError, match=message):
        load_model(rewritten(saved, tmp_path / "bad.mtl", **changes))


def test_a_cut_or_changed_file_is_refused_or_unharmed(saved):
    content, rng, expected = (
        saved.read_bytes(),
        np.random.default_rng(0),
        load_model(saved).predict(NEW),
    )
    for end in (0, 10, len(content) // 2, len(content) - 1):
        with pytest.raises(DataError, match="damaged"):
            model_from_bytes(content[:end], Work())
    for place in [*rng.integers(len(content), size=10), *range(40), *range(-260, 0, 3)]:
        changed = bytearray(content)
        changed[place] ^= 0x55
        try:
            model = model_from_bytes(bytes(changed), Work())
        except DataError:
            continue
        assert_frame_equal(model.predict(NEW), expected)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.mtl").open("wb") as file:
        file.truncate(MOST_BYTES + 1)
    with pytest.raises(DataError, match="limit of 1,000 MB"):
        load_model(tmp_path / "huge.mtl")


@pytest.mark.parametrize("member", ["model", "study"])
def test_a_padded_member_is_refused_before_it_is_unpacked(saved, tmp_path, member):
    padded = rewritten(saved, tmp_path / "padded.mtl", **{member: bytes(200 * 2**20)})
    tracemalloc.start()
    try:
        with pytest.raises(DataError, match=r"expands from \d\.\d to 20\d MB.*Export it again"):
            model_from_bytes(padded.read_bytes(), Work())
        assert tracemalloc.get_traced_memory()[1] < 20 * 2**20
    finally:
        tracemalloc.stop()


def test_the_command_predicts_without_the_training_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("auto.mtl", "new.csv"):
        shutil.copy(PINNED / name, name)
    arguments = ["predict", "auto.mtl", "new.csv", "--out", "out", "--coverage", "0.8"]
    assert "'diabetic', with 80%" in CliRunner().invoke(main, arguments).output
    predicted, intervals = (pd.read_csv(f"out/{name}.csv") for name in ("predictions", "intervals"))
    assert predicted["waist"].between(intervals["waist_lower"], intervals["waist_upper"]).all()
    assert "already holds" in CliRunner().invoke(main, arguments).output
    wrong = CliRunner().invoke(main, ["predict", "new.csv", "auto.mtl"])
    assert (wrong.exit_code, "not a model file" in wrong.output) == (1, True)


@pytest.mark.filterwarnings("ignore::mtlcore.study.model_file.RefitWarning")
@pytest.mark.parametrize("name", ["auto", "fsic"])
def test_released_model_files_open_whole(name):
    path, expected = PINNED / f"{name}.mtl", pd.read_csv(PINNED / f"{name}.csv", dtype={"id": str})
    model = load_model(path)
    assert model.dataset.summary == "40 rows, 2 features, 4 tasks, 125 labels"
    found = model.predict(PINNED / "new.csv").merge(model.predict_interval(PINNED / "new.csv"))
    # A refit under other libraries draws other trees.
    assert_frame_equal(found, expected, check_dtype=False, rtol=0.1, atol=0.15)


def test_the_command_takes_the_readers_flags_and_names_a_wrong_file(tmp_path):
    new, out = pd.read_csv(PINNED / "new.csv").astype({"waist": object}), tmp_path / "out"
    new.loc[0, "waist"] = "refused"
    new.to_csv(path := tmp_path / "new.csv", index=False)
    paths, flags = [str(PINNED / "auto.mtl"), str(path)], ["--missing", "refused", "-o", str(out)]
    assert CliRunner().invoke(main, ["predict", *paths, *flags]).exit_code == 0
    assert 60 < pd.read_csv(out / "completed.csv")["waist"][0] < 120
    swapped = CliRunner().invoke(main, ["predict", *paths[::-1], "-o", str(tmp_path / "other")])
    assert "new.csv: This is not a model file" in swapped.output
