import numpy as np
import pytest

from eges.models.links import BASKET_REACH, SessionEvents, link_sessions


def link(times, max_steps=1):
    """One session of distinct items."""
    count = len(times)
    offsets, items = np.array([0, count]), np.arange(count, dtype=np.int32)
    events = SessionEvents(offsets, items, np.array(times), np.ones(count), np.ones(count, bool))
    return link_sessions(events, max_steps, directed=False)


@pytest.mark.parametrize("size", [2, 3, 10, 17, 18, 10_000])
def test_a_baskets_links_and_weight_grow_linearly(size):
    links = link([0] * size)
    pairs = {frozenset(pair) for pair in zip(links.sources, links.targets, strict=True)}
    assert len(pairs) == len(links.sources) == min(size * (size - 1) // 2, size * BASKET_REACH)
    assert size / 2 <= links.weights.sum() < size + 1e-6
    assert len(set(np.bincount([*links.sources, *links.targets]))) == 1


@pytest.mark.parametrize(("first", "second"), [(1, 4), (3, 2), (50, 3000), (3000, 50)])
def test_successive_baskets_link_every_item_of_both(first, second):
    links = link([0] * first + [1] * second)
    across = (links.sources < first) & (links.targets >= first)
    assert {*links.sources[across], *links.targets[across]} == set(range(first + second))
    assert across.sum() == max(first, second) * min(first, second, BASKET_REACH)
    assert links.weights[across].sum() == pytest.approx(max(first, second))
