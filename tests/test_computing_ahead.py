"""Results that nobody has asked for yet have a small place of their own in the cache."""

import numpy as np

from mtlcore.base.stages import StageCache, ahead_of_need


def tenth_of_a_megabyte():
    return np.zeros(12_500)


def flood(cache):
    with ahead_of_need():
        for key in range(100):
            cache.get(key, tenth_of_a_megabyte)


def test_they_take_a_quarter_of_the_size_and_push_out_nothing_that_was_asked_for():
    cache = StageCache(megabytes=4)
    asked = cache.get("asked", tenth_of_a_megabyte)
    flood(cache)
    assert cache.get("asked", tenth_of_a_megabyte) is asked
    assert 99 in cache and 0 not in cache
    assert cache.size_in_bytes < 2**20 + 2 * asked.nbytes


def test_one_that_is_asked_for_is_not_computed_again_and_then_stays():
    cache = StageCache(megabytes=4)
    with ahead_of_need():
        early = cache.get("early", tenth_of_a_megabyte)
        assert cache.get("early", tenth_of_a_megabyte) is early
    assert cache.get("early", tenth_of_a_megabyte) is early
    flood(cache)
    with ahead_of_need():
        assert cache.get("early", tenth_of_a_megabyte) is early
