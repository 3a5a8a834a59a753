"""`python -m benchmarks.results [SECTION ...]` regenerates `docs/results.md`."""

import warnings

from threadpoolctl import threadpool_limits

from benchmarks.pages import machine, regenerate
from benchmarks.results import (
    clusters,
    fetr_poster,
    few_labels,
    fsic_paper,
    gaps,
    groups,
    linked,
    measuring,
    product,
    unrelated_subjects,
    values,
    verdicts,
)

INTRODUCTION = f"""
# Results

`python -m benchmarks.results` writes this page, in about two hours of one core; name sections to
redo only those. It ran on {machine()}.

- Every method gets the same splits and labels, and tunes on validation labels. In the papers'
  tables none refits on them. No setting is chosen on test rows.
- Cells are mean ± standard deviation over the splits. A gain's ± is a 95% paired interval that
  allows for overlapping splits. [Comparing methods](comparing.md) has the details.
- The methods' search grids were set from validation scores, in part on other splits of these same
  data sets.
- **Not reproduced:** OSR, Shoes, SUN and Birds, of which we have no copy. The FSIC paper's figures
  for the curriculum are in its supplement, which we lack too.
"""

SECTIONS = {
    "gaps": gaps.at_random,
    "skewed": values.skewed,
    "censored": values.censored,
    "pooled": values.pooled,
    "linked": linked.gaps,
    "linked_scores": linked.stated_scores,
    "unrelated_subjects": unrelated_subjects.false_pairs,
    "gaps_in_blocks": gaps.in_blocks,
    "gaps_few_rows": gaps.few_rows,
    "pubfig_gaps": gaps.pubfig,
    "samples": product.samples,
    "measuring": measuring.measuring,
    "clusters": clusters.clusters,
    "birds": clusters.birds,
    "embedding": clusters.embedding,
    "groups": groups.accuracy,
    "effects": groups.effects,
    "pubfig_own_rows": fsic_paper.pubfig_own_rows,
    "pubfig_new_rows": fsic_paper.pubfig_new_rows,
    "enb": fsic_paper.enb,
    "rf1": fsic_paper.rf1,
    "school": fetr_poster.school,
    "school_few": fetr_poster.school_with_few_labels,
    "sarcos": fetr_poster.sarcos,
    "few_labels": few_labels.planted,
    "yes_no": few_labels.emotions,
    "verdict": verdicts.planted,
    "verdict_foods": verdicts.foods_over_seeds,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    with threadpool_limits(1):
        regenerate("results.md", INTRODUCTION, SECTIONS)
