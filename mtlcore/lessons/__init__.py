"""The Learn page's lessons. Each is computed live, and `tests/test_lessons.py` checks it."""

from mtlcore.lessons import dependence, gaps, sharing, structure

LESSONS = {
    lesson.slug: lesson
    for lesson in (
        sharing.WHY_SHARE,
        dependence.BEYOND_CORRELATION,
        dependence.PULL,
        dependence.SHIELD,
        dependence.ADMM_RHO,
        structure.LAPLACIAN,
        structure.COVARIANCES,
        sharing.MISLEADING,
        gaps.FILLING,
    )
}
