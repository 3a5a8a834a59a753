"""The results that are sentences alone: the verdicts, the warnings and the notes on the data."""

from collections.abc import Iterator
from dataclasses import replace

from mtlcore.base.settings import named
from mtlcore.base.wording import Finding, warning
from mtlcore.data.links.reading import describe_links
from mtlcore.data.non_measurements import describe_non_measurements
from mtlcore.models.methods import METHODS
from mtlcore.results.result import Result
from mtlcore.study.assessment import check_gaps
from mtlcore.study.run import StudyRun
from mtlcore.study.settings import CONTROLS


class Verdicts(Result):
    """Whether sharing helps, and how far the predictions and their intervals can be trusted."""

    needs, names = "scores", "nobody"

    def blocks(self) -> Iterator[Finding]:
        yield from self.run.verdicts()
        yield from cautions(self.run)
        for note in self.run.predictor.without_intervals(self.export.predictions):
            yield warning(note)


def cautions(run: StudyRun) -> list[Finding]:
    """How intervals and classes did on held-out labels, and what needs care in the data."""
    found: list[Finding | None] = []
    if assessment := run.assessment():
        found += [assessment.describe_coverage(run.study.coverage), *assessment.describe_classes()]
    found += check_gaps(run.exported)
    found += [Finding(run.pairs_note)] if run.pairs_note else []
    return [each for each in found if each]


class Warnings(Result):
    """What is known to need care as soon as there is a fit."""

    names = "nobody"

    def blocks(self) -> Iterator[Finding]:
        set_aside = describe_non_measurements(self.dataset.table, self.dataset.set_aside)
        yield from map(
            Finding, filter(None, [describe_links(self.dataset.table, self.dataset.roles)])
        )
        notes = (self.run.difference, *set_aside, *self.export.predictions.notes)
        yield from map(warning, dict.fromkeys(filter(None, notes)))
        own = list(check_export(self.run))
        # Features are hidden whenever any column holds individuals.
        may_name_someone = self.hides("features") and not METHODS[self.fit.method].quotes_names
        if own and may_name_someone:
            text = "The method has warnings that are left out, because they may name individuals."
            own = [warning(text, "The Export page and the terminal show them.")]
        yield from own


def check_export(run: StudyRun) -> Iterator[Finding]:
    """The exported fit's warnings. Its page has none of the controls that it names."""
    page = "Dependence" if run.exported.refiners else "Covariance"
    where = f"That is on the {page} page"
    if run.study.tuned:
        where += f", and holds once you turn off {named(CONTROLS['tuned'])}"
    for finding in run.exported.warnings(matrices=False):
        names_a_control = "“" in finding.text
        yield replace(finding, text=f"{finding.text} {where}.") if names_a_control else finding


class DataNotes(Result):
    title = "What was changed in the data"
    needs, names = "request", "nobody"

    def applies(self) -> bool:
        return bool(self.dataset.notes)

    def blocks(self) -> Iterator[str]:
        yield from self.dataset.notes
