"""Studies that release fc91a58 wrote, with its predictions."""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mtlcore import DataError, run_study
from mtlcore.io.reading import read_file
from mtlcore.study.settings import study_to_dict

STUDIES = Path(__file__).parent / "fixtures" / "study-v1"
NAMES = sorted(path.parent.name for path in STUDIES.glob("*/predictions.csv"))


def is_within(part, whole):
    if isinstance(part, dict):
        return all(is_within(value, whole[key]) for key, value in part.items())
    return part == whole


@pytest.mark.parametrize("name", [".", *NAMES])
def test_a_study_opens_whole_and_gives_its_predictions(name):
    run = run_study(STUDIES / name / "study.json")
    assert is_within(
        json.loads((STUDIES / name / "study.json").read_text()), study_to_dict(run.study)
    )
    expected, found = pd.read_csv(STUDIES / name / "predictions.csv"), run.predict()
    assert list(found) == list(expected)
    # Networks and ADMM work in float32, whose rounding differs between processors.
    assert_allclose(found, expected, rtol=2e-2 if "network" in name else 1e-3, atol=1e-5)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("cp1251-names", "cp1251"),
        ("cp1251-categories", "cp1251"),
        ("cp932-compressed", "cp932"),
        ("utf-16-unmarked", "utf-16-le"),
    ],
)
def test_a_study_gets_the_encoding_that_its_release_had_guessed(name, encoding):
    folder = STUDIES.parent / "study-v1-encodings" / name
    run = run_study(folder / "study.json")
    assert run.study.data.origin.options.encoding == encoding
    expected = pd.read_csv(folder / "predictions.csv")
    pd.testing.assert_frame_equal(run.predict(), expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"1," * 6000 + b"1\n", "the limit is"), (b"PK\3\4cut", "damaged")],
    ids=["too wide", "cut off"],
)
def test_a_file_that_no_encoding_can_mend_is_not_read_in_each(
    tmp_path, monkeypatch, content, message
):
    encodings = []

    def watched(path, options):
        encodings.append(options.encoding)
        return read_file(path, options)

    monkeypatch.setattr("mtlcore.data.loading.read_file", watched)
    (tmp_path / "t").write_bytes(content)
    with pytest.raises(DataError, match=message):
        run_study(STUDIES.parent / "study-v1-encodings/cp1251-names/study.json", tmp_path / "t")
    assert set(encodings) == {None}


def test_fetr_on_predictions_alone_opens_and_says_why_it_cannot_run():
    run = run_study(STUDIES / "predictions-fetr" / "study.json")
    with pytest.raises(DataError, match="only predictions"):
        run.predict()
