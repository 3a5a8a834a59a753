"""The table-free description of a data set, as a model file stores it."""

from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd
import pyreadstat
import pytest

from mtlcore import DataError, load_dataset, run_study
from mtlcore.base.solving import no_progress
from mtlcore.base.spellings import Vocabulary
from mtlcore.base.stages import StageCache, Work
from mtlcore.data.encoding import Encoding
from mtlcore.data.kinds import ColumnKind, restore_kind
from mtlcore.io.styles import number_styles
from mtlcore.results import fills
from mtlcore.validation.experiment import prepare
from mtlcore.validation.splitters import SplitSettings

PATIENTS = ["Ada Quill", "Bo Tarn", "Cy Vetch", "Di Wold"]
DOCTORS = ["Dr Yarrow", "Dr Zinnia", "Dr Aster"]


def to_bytes(encoding):
    return msgspec.msgpack.encode(encoding, enc_hook=lambda a: (a.dtype.str, a.shape, a.tobytes()))


def from_bytes(content):
    def restore(wanted, stored):
        if wanted is ColumnKind:
            return restore_kind(stored, restore)
        return np.frombuffer(stored[2], stored[0]).reshape(stored[1])

    return msgspec.msgpack.decode(content, type=Encoding, dec_hook=restore)


def encoding_of(source, **roles):
    work, dataset = Work(StageCache(64), no_progress), load_dataset(source, **roles)
    experiment = prepare(work, dataset, SplitSettings("all", "own", 0, 0))
    return Encoding(dataset.schema, experiment.encoder, experiment.targets)


def visits():
    rng, n = np.random.default_rng(0), 48
    return pd.DataFrame({
        "visit": [f"Visit-{row}" for row in range(n)],
        "patient": PATIENTS * 12,
        "doctor": DOCTORS * 16,
        "nurse": pd.Categorical(["Nurse Elm", "Nurse Fir", "Nurse Oak"] * 16, ordered=True),
        "day": pd.date_range("2024-01-01", periods=n),
        "dose": rng.lognormal(size=n),
        "fasting": ["x", None] * 24,
        "weight": rng.lognormal(4, 0.2, n),
        "cured": rng.choice(["Recovered", "Not recovered"], n),
        "ward": rng.choice(["north", "south", "west"], n),
    })  # fmt: skip


@pytest.mark.parametrize("targets", [["weight"], ["weight", "cured", "ward"]])
def test_an_anonymous_encoding_names_nobody_and_encodes_alike(targets):
    roles = {"targets": targets, "task_column": "patient", "log": ["dose", "weight"]}
    encoding = encoding_of(visits(), **roles)
    content = to_bytes(encoding.anonymous())
    for name in (*PATIENTS, *DOCTORS, "Nurse Elm", "Visit-"):
        assert name.lower().encode() not in content.lower()
    assert PATIENTS[0].encode() in to_bytes(encoding)
    assert (b"Not recovered" in content) == ("cured" in targets)
    assert content == to_bytes(encoding_of(visits(), **roles).anonymous())

    new = visits()[:4].assign(
        patient=["ADA QUILL", "Bo Tarn", "Ed Newman", None],
        doctor=["dr zinnia", "Dr Who", None, "Dr Aster"],
        nurse=["nurse oak", "Nurse Elm", "Nurse Yew", None],
        dose=[1, None, -2, 1e30],
    )
    stored = from_bytes(content)
    expected, found = encoding.read(new), stored.read(new)
    assert found.groups.tolist() == expected.groups.tolist() == [0, 1, -1, -1]
    np.testing.assert_array_equal(found.X, expected.X)
    np.testing.assert_array_equal(found.known, expected.known)
    assert found.X[0, :4].tolist() == [0, 0, 1, 2]
    assert len(found.notes) == len(expected.notes)
    assert all(repr(word) in " ".join(found.notes) for word in ("ADA QUILL", "Dr Who", "Nurse Yew"))
    assert found.reading.table["patient"][0] == "ADA QUILL"
    values = np.array([0.1, 4.2])
    np.testing.assert_array_equal(*(e.targets.in_own_units(0, values) for e in (stored, encoding)))


def test_codes_match_their_hidden_value_labels(tmp_path):
    table = pd.DataFrame({"patient": [1.0, 2, 3, 4] * 5, "dose": range(20), "y": range(0, 40, 2)})
    labels = {"patient": dict(enumerate(PATIENTS, 1))}
    pyreadstat.write_sav(table, path := tmp_path / "visits.sav", variable_value_labels=labels)
    encoding = encoding_of(path, targets="y", task_column="patient")
    assert b"Quill" not in (content := to_bytes(encoding.anonymous()))
    new = b"patient,dose\n3,1\n1,2\n9,3\n"
    assert from_bytes(content).read(new, name="new.csv").groups.tolist() == [2, 0, -1]
    assert encoding.read(new, name="new.csv").groups.tolist() == [2, 0, -1]


@pytest.mark.parametrize(
    ("known", "new", "places"),
    [
        (["clay", "sand"], ["Clay", "sand.", "peat", None], [0, 1, -1, -1]),
        (["01", "2"], ["1", "02", "2.0"], [0, 1, 1]),
        (["01", "1"], ["1", "001"], [1, -1]),
        (["Co", "Fe"], ["CO", "fe", "Co."], [-1, 1, 0]),
        (["Co"], ["co", "CO"], [-1, -1]),
        (["co"], ["Co", "CO"], [-1, -1]),
        (["No"], ["NO", "CO2"], [-1, -1]),
        (["AA", "Aa"], ["aa", "Aa."], [-1, 1]),
        (["AA"], ["aa", "Aa"], [-1, -1]),
        (["No", "Yes"], ["NO", "yes"], [0, 1]),
        (["No", "CO2"], ["NO"], [-1]),
    ],
)
def test_other_spellings_match_with_or_without_the_words(known, new, places):
    vocabulary = Vocabulary(tuple(known))
    for each in (vocabulary, vocabulary.anonymous({})):
        assert each.find(pd.Series(new, dtype="str")).tolist() == places


def test_only_new_rows_have_their_number_styles_read_for_filling(tmp_path, monkeypatch):
    rows = [f"{x},{'' if x == 3 else f'{2 * x:.3f}'}" for x in range(12)]
    (path := tmp_path / "table.csv").write_text("\n".join(["x,y", *rows]))
    run, read = run_study({"method": "ridge"}, load_dataset(path, targets="y")), []
    monkeypatch.setattr(fills, "number_styles", lambda *a: read.append(a) or number_styles(*a))
    own = fills.complete(run.predictor, run.predictions(None)).csv()
    assert not read
    assert own == fills.complete(run.predictor, run.predictions(path)).csv()
    assert len(read) == 1


def test_a_kind_from_a_later_release_asks_for_an_upgrade():
    encoding = encoding_of(visits(), targets="weight", features="dose")
    kinds = (replace(encoding.features.kinds[0], kind="hologram"),)
    content = to_bytes(replace(encoding, features=replace(encoding.features, kinds=kinds)))
    with pytest.raises((DataError, msgspec.ValidationError), match=r"'hologram'.*Upgrade mtlcore"):
        from_bytes(content)
