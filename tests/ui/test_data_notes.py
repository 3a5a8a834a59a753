"""The Data page's one list of what was done to a file."""

from html import unescape

import pytest

from mtlcore.ui.controls import SPLITTING
from tests.inputs import INPUTS
from tests.ui.conftest import page_text


def upload(open_page, name):
    app = open_page("data")
    app.file_uploader[0].upload(name, (INPUTS / name).read_bytes()).run()
    assert not app.exception
    return app, unescape(page_text(app))


@pytest.mark.parametrize("name", ["dotted_ids.csv", "orders.csv", "last_year_empty.csv"])
def test_every_note_is_on_the_page_once_and_none_is_a_grey_notice(open_page, name):
    app, text = upload(open_page, name)
    notes = app.session_state["visitor"].upload.notes
    assert len(notes) > 5 and [text.count(note) for note in notes] == [1] * len(notes)
    assert text.count("mtlcore-list") == 1 and "mtlcore-neutral" not in text


def test_only_routine_notes_are_folded_and_a_doubt_is_a_warning(open_page):
    shown, folded = upload(open_page, "dotted_ids.csv")[1].split("<details>")
    assert shown.count("<li>") == 4 and "percentages were divided by 100" in shown
    assert "Encoded with one column a category" in folded
    before_list = upload(open_page, "orders.csv")[1].split("mtlcore-list")[0]
    assert "the code -999 in 18 rows" in before_list.rpartition("mtlcore-warning")[2]


@pytest.mark.parametrize("data", ["foods", "generated"])
def test_the_page_opens_on_upload_and_has_no_controls_for_splitting(open_page, data):
    app = open_page("data", data=data)
    assert app.tabs[0].label == "Upload"
    assert not {getattr(each, "key", None) for each in app.sidebar} & set(SPLITTING)
    assert set(SPLITTING) <= {getattr(each, "key", None) for each in open_page("compare").sidebar}
