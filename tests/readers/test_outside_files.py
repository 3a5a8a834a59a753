"""Public files that cannot be shipped. Environment variables name their folders."""

import os
from pathlib import Path

import pandas as pd
import pytest
import scipy.io

from mtlcore.base.errors import DataError
from mtlcore.data.samples import read_public
from mtlcore.io.reading import read_file

DATA, FILES = "MTLCORE_DATA", "MTLCORE_TEST_FILES"


@pytest.fixture
def find(require):
    def find(variable, file):
        path = Path(require(os.environ.get(variable), f"{variable} is not set")) / file
        require(path.is_file(), f"{variable} lacks {file}")
        return path

    return find


@pytest.mark.parametrize(
    ("file", "shape", "n_numeric", "n_gaps"),
    [
        ("sf1.arff", (323, 13), 3, 0),
        ("scpf.arff", (1137, 26), 26, 9255),
        ("atp1d.arff", (337, 417), 417, 0),
        ("emotions.arff", (593, 78), 78, 0),
        ("medical-train.arff", (333, 1494), 1494, 0),
        ("quoted-strings.arff", (4, 4), 1, 0),
        ("missing.arff", (3, 2), 2, 2),
        ("quoted_nominal_spaces.arff", (6, 2), 1, 0),
        ("dates.arff", (6, 5), 0, 3),
    ],
)
def test_arff_files(find, file, shape, n_numeric, n_gaps):
    reading = read_file(find(FILES, file))
    assert reading.table.shape == shape
    assert reading.table.select_dtypes(float).shape[1] == n_numeric
    assert reading.table.isna().sum().sum() == n_gaps
    assert reading.hints.targets == ()


def test_arff_values(find):
    assert read_file(find(FILES, "quoted-strings.arff")).table["input3"][0] == '"mean"'
    assert read_file(find(FILES, "dates.arff")).table.iloc[5, 3] == pd.Timestamp("1631-10-15 20:04")
    with pytest.raises(DataError, match="no rows"):
        read_file(find(FILES, "nodata.arff"))


def test_the_copies_of_enb_agree(find):
    table = read_file(find(DATA, "ENB2012_data.xlsx")).table
    for path in (find(DATA, "enb.arff"), find(FILES, "enb-no-header.csv")):
        assert read_file(path).table.to_numpy() == pytest.approx(table.to_numpy(), abs=0.01)


def test_the_copies_of_school_agree(find):
    table = read_file(find(DATA, "school.mat")).table
    pd.testing.assert_frame_equal(read_file(find(FILES, "school_b.mat")).table, table)
    assert table["task"].nunique() == 139


def test_pubfig_ranks(find):
    path = find(DATA, "pubfig_data.mat")
    stored, reading = scipy.io.loadmat(path), read_file(path)
    ranks = stored["relative_ordering"][:, stored["class_labels"].ravel() - 1].T
    assert (reading.table[list(reading.hints.rank)].to_numpy() == ranks).all()


@pytest.mark.parametrize(
    ("name", "file", "shape", "n_targets", "first_target"),
    [
        ("enb", "ENB2012_data.xlsx", (768, 10), 2, "Y1"),
        ("rf1", "rf1.arff", (9005, 72), 8, "CHSI2_48H__0"),
        ("wq", "wq.arff", (1060, 30), 14, "25400"),
        ("school", "school.mat", (15362, 30), 1, "y"),
        ("sarcos", "sarcos_inv_test.mat", (4449, 28), 7, "torque 1"),
        ("pubfig", "pubfig_data.mat", (772, 555), 11, "Male"),
    ],
)
def test_the_papers_data(find, name, file, shape, n_targets, first_target):
    find(DATA, file)
    reading = read_public(name)
    assert reading.table.shape == shape
    assert (len(reading.hints.targets), reading.hints.targets[0]) == (n_targets, first_target)
    assert not any("differs" in note for note in reading.notes)
