"""Ranks neighbours. The pipeline and the reader share this, so their lists agree.

The fitted ranking takes the items nearest by cosine and the strongest links as candidates, and
scores each by a weighted sum of its signals.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from eges.core.arrays import Flags, Floats, Ints, unit
from eges.core.choices import Ranking
from eges.core.fields import ABSENT
from eges.core.links import Links
from eges.core.search import Search

# A signal's weight where there is too little data to fit it. Each field adds one more signal.
SIGNALS = {
    "cosine": 1.0,
    "popularity": 0.03,
    "cold": 0.0,
    "link": 0.06,
    "forward": 0.06,
    "two_steps": 0.06,
}
SHARED_VALUE = 0.03
NEAR_CANDIDATES = 120
_VECTORS_AT_ONCE = 4096  # few enough to stay in the processor's cache


class Weights(BaseModel):
    """Each signal's weight. A query's own weights lie between those for rare and common items."""

    rare: dict[str, float]
    common: dict[str, float]
    halfway_events: float = 1

    @classmethod
    def default(cls, fields: Sequence[str]) -> Self:
        weights = SIGNALS | {f"same {name}": SHARED_VALUE for name in fields}
        return cls(rare=weights, common=weights)

    def rarity(self, events: Ints) -> Floats:
        """From 1 for a cold item towards 0."""
        return (self.halfway_events / (self.halfway_events + events)).astype(np.float32)

    def for_items(self, events: Ints) -> Floats:
        """[items, signals]."""
        rare, common = (np.array([*w.values()], np.float32) for w in (self.rare, self.common))
        return common + self.rarity(events)[:, None] * (rare - common)


class Queries(NamedTuple):
    rows: Ints  # `ABSENT` for an item that no run has seen
    vectors: Floats
    events: Ints
    codes: list[Ints]


@dataclass(frozen=True)
class Items:
    """What ranking knows of each item."""

    vectors: Floats
    events: Ints
    codes: list[Ints]  # for each field, [items, width]
    links: Links
    listable: Flags  # whether it may be someone's neighbour

    def queries(self, rows: Ints) -> Queries:
        return Queries(rows, self.vectors[rows], self.events[rows], [c[rows] for c in self.codes])


class Ranker:
    def __init__(self, items: Items, ranking: Ranking, weights: Weights) -> None:
        self.items, self.ranking, self.weights = items, ranking, weights
        self.vectors = self._scaled(items.vectors)

    @cached_property
    def search(self) -> Search:
        """Exact, unless an index is put in its place."""
        return Search(self.vectors, np.flatnonzero(self.items.listable))

    def near_count(self, count: int) -> int:
        """How many items the search must find for lists of `count`. One may be the query."""
        return max(count, NEAR_CANDIDATES if self.ranking == "fitted" else 0) + 1

    def best(self, queries: Queries, count: int) -> tuple[Ints, Floats]:
        """Each query's neighbours, best first, and their scores: [queries, count].

        Where the catalogue has too few, `ABSENT` pads the list.
        """
        candidates = self.candidates(queries, count)
        return _top(candidates, self._scores(queries, candidates), count)

    def best_for_basket(self, members: Queries, count: int) -> tuple[Ints, Floats]:
        """One list for several items, by the mean of their scores: [count]."""
        candidates = np.setdiff1d(self.candidates(members, count + len(members.rows)), members.rows)
        for_each = np.broadcast_to(candidates, (len(members.rows), len(candidates)))
        scores = self._scores(members, for_each).mean(axis=0)
        found, scores = _top(candidates[None], scores[None], count)
        return found[0], scores[0]

    def candidates(self, queries: Queries, count: int) -> Ints:
        """Distinct rows for each query, padded with `ABSENT`."""
        found = self.search.nearest(self._scaled(queries.vectors), self.near_count(count))
        if self.ranking == "fitted":
            linked = self.items.links.of(np.maximum(queries.rows, 0))
            found = np.hstack([found, np.where(queries.rows[:, None] == ABSENT, ABSENT, linked)])
        found = np.sort(found, axis=1)  # ties then go to the more frequent item
        unwanted = (found == queries.rows[:, None]) | ~self.items.listable[found]
        unwanted[:, 1:] |= found[:, 1:] == found[:, :-1]
        return np.where(unwanted, ABSENT, found)

    def signals(self, queries: Queries, candidates: Ints) -> list[Floats]:
        """In the order of `Weights`, each [queries, candidates]."""
        others, is_known = np.maximum(candidates, 0), queries.rows[:, None] != ABSENT
        weight, forward, two_steps = self.items.links.between(np.maximum(queries.rows, 0), others)
        return [
            self._products(queries, others),
            np.log1p(self.items.events[others], dtype=np.float32),
            (self.items.events[others] == 0).astype(np.float32),
            np.log1p(weight * is_known),
            np.log1p(forward * is_known),
            np.log1p(300 * two_steps * is_known),  # a fair candidate's chance is near 1/300
            *(
                _shared_share(own, codes[others])
                for own, codes in zip(queries.codes, self.items.codes, strict=True)
            ),
        ]

    def _scaled(self, vectors: Floats) -> Floats:
        return vectors if self.ranking == "inner_product" else unit(vectors)

    def _scores(self, queries: Queries, candidates: Ints) -> Floats:
        if self.ranking != "fitted":
            return self._products(queries, candidates)
        weights, scores = self.weights.for_items(queries.events), np.zeros(candidates.shape, "f4")
        for weight, signal in zip(weights.T, self.signals(queries, candidates), strict=True):
            scores += weight[:, None] * signal
        return scores

    def _products(self, queries: Queries, candidates: Ints) -> Floats:
        own, products = self._scaled(queries.vectors), np.empty(candidates.shape, np.float32)
        size = _VECTORS_AT_ONCE // max(candidates.shape[1], 1) + 1
        for start in range(0, len(own), size):
            block = slice(start, start + size)
            products[block] = np.vecdot(self.vectors[candidates[block]], own[block, None])
        return products


def _shared_share(own: Ints, others: Ints) -> Floats:
    """The share of a query's values, [Q, width], that each candidate has too, [Q, C, width]."""
    shared = np.zeros(others.shape[:2], np.float32)
    for value in own.T:
        shared += (others == value[:, None, None]).any(axis=2) & (value != ABSENT)[:, None]
    shared /= np.maximum((own != ABSENT).sum(axis=1, keepdims=True), 1)
    return shared


def _top(candidates: Ints, scores: Floats, count: int) -> tuple[Ints, Floats]:
    scores = np.where(candidates == ABSENT, -np.inf, scores)
    order = np.argsort(-scores, axis=1, kind="stable")[:, :count]
    return np.take_along_axis(candidates, order, axis=1), np.take_along_axis(scores, order, axis=1)
