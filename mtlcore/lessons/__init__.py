"""The Learn page's lessons. Each is computed live, and `tests/test_lessons.py` checks it."""

from mtlcore.lessons import admm, clusters, fetr, fsic, gaps, sharing

LESSONS = {
    lesson.slug: lesson
    for lesson in (
        sharing.why_share,
        fsic.beyond_correlation,
        fsic.pull,
        fsic.shield,
        admm.spring,
        clusters.laplacian,
        fetr.recipes,
        sharing.misleading,
        gaps.filling,
    )
}
