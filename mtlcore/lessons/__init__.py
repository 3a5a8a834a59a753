"""The Learn page's lessons. Each is computed live, and `tests/test_lessons.py` checks it."""

from mtlcore.lessons import fsic, gaps, sharing, structure

LESSONS = {
    lesson.slug: lesson
    for lesson in (
        sharing.WHY_SHARE,
        fsic.BEYOND_CORRELATION,
        fsic.PULL,
        fsic.SHIELD,
        fsic.ADMM_RHO,
        structure.LAPLACIAN,
        structure.COVARIANCES,
        sharing.MISLEADING,
        gaps.FILLING,
    )
}
