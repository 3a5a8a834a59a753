import re

from mtlcore.ui.text import explained


def marked(html, seen):
    return re.findall(r"<dfn [^>]*>(.*?)</dfn>", explained(html, seen))


def test_a_term_is_marked_once_on_a_page():
    seen = set()
    assert marked("Tasks share a label, and each task has labels.", seen) == ["Tasks", "label"]
    assert marked("A task fitted by ridge.", seen) == ["ridge"]


def test_a_term_inside_a_tag_or_another_word_is_left_alone():
    html = '<a title="task">Again</a>, by cross-validation on unlabelled rows'
    assert explained(html, set()) == html
