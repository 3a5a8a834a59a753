"""The Learn page's lessons. Each is computed live, and `tests/test_lessons.py` checks it."""

from mtlcore.lessons import admm, fetr, fsic, gaps, sharing, structure

LESSONS = {
    lesson.slug: lesson
    for lesson in (
        sharing.why_share,
        fsic.beyond_correlation,
        fsic.pull,
        fsic.shield,
        admm.spring,
        structure.laplacian,
        fetr.recipes,
        sharing.misleading,
        gaps.filling,
    )
}
