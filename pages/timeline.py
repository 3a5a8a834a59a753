"""One subject's or series' outcomes over time, with their fills."""

from mtlcore.data.links.reading import describe_links
from mtlcore.models.methods import METHODS, default_method
from mtlcore.plots.timelines import draw_timeline
from mtlcore.results.result import Table
from mtlcore.results.scores import readable_scores
from mtlcore.results.timelines import CAPTION
from mtlcore.study.timelines import NO_LINKS, timelines_of
from mtlcore.ui import text
from mtlcore.ui.components import chart
from mtlcore.ui.current_run import current_run
from mtlcore.ui.export import fit_on_all_labels, is_scored
from mtlcore.ui.page import end_page, sidebar
from mtlcore.ui.results import show_table
from mtlcore.ui.widgets import choose_position, control

text.heading("Timeline", "What was measured for one subject or series, and what was filled in.")

run = current_run()
run = run.with_settings(method=default_method(run.dataset), tuned=False, tasks=())
if run.dataset.links is None:
    text.notices(f"{NO_LINKS} Upload a table with repeated visits or dates on the Data page.")
    end_page()

fit_on_all_labels(run)
timelines = timelines_of(run)
with sidebar():
    position = choose_position("subject", timelines.subjects) or 0
    control("coverage")

text.notices(describe_links(run.dataset.table, run.dataset.roles))
figure = draw_timeline(timelines, position)
chart(figure, "timeline", "Each outcome over time", f"{run.dataset.key} {position}")
text.caption(f"{CAPTION} They come from {METHODS[run.study.method].in_sentence(run.dataset)}.")
if is_scored(run, "Cross-validating, to say how far these fills can be trusted."):
    for question, table in reversed(readable_scores(run).items()):
        show_table(Table(table, question))
