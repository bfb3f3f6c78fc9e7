"""Turns sequences into tiles: subsampling, the dynamic window and negatives.

The sequences are laid end to end and cut into tiles. Where a cut falls inside a sequence, the next
tile repeats the last `window` items, so every pair is labelled exactly once.
"""

from typing import NamedTuple, Self

import numpy as np

from eges.core.arrays import Floats, Ints
from eges.core.fields import ABSENT
from eges.core.tiles import NEGATIVE, NO_SAMPLE, POSITIVE
from eges.models.compiled import kernel
from eges.models.draws import choose, derive, permute, uniform
from eges.models.walks import Sequences

MIN_TILE_LENGTH = 20
MIN_TILE_NEGATIVES = 12


class Sampler(NamedTuple):
    keep: Floats  # for each item, the chance that subsampling keeps an occurrence
    noise: Floats  # running totals of each item's weight as a negative
    window: int
    least_reach: int  # a target reaches between this and `window` items to each side
    tile_length: int
    tile_negatives: int  # drawn for a tile and shared by its targets

    @classmethod
    def for_frequencies(
        cls,
        counts: Ints,
        window: int,
        negatives: int,
        exponent: float,
        subsample: float,
        dynamic: bool = True,
    ) -> Self:
        seen = np.maximum(counts, 1).astype(np.float64)
        # In a small catalogue every item is "frequent"; only those above the mean are thinned.
        threshold = max(subsample, 1 / np.count_nonzero(counts)) * counts.sum()
        keep = np.sqrt(threshold / seen) + threshold / seen if subsample else np.ones(len(counts))
        noise = np.cumsum(np.where(counts > 0, seen**exponent, 0))
        length = max(MIN_TILE_LENGTH, 4 * window)
        return cls(
            keep,
            noise,
            window,
            1 if dynamic else window,
            length,
            max(MIN_TILE_NEGATIVES, negatives),
        )

    def tile(self, sequences: Sequences, seed: int, shard: int) -> tuple[Ints, Ints, Ints]:
        """Targets [T, L], contexts [T, L + K] and labels [T, L, L + K], in shuffled order."""
        key = derive(derive(seed, -1), shard)
        items, owners = _subsample(*sequences, self.keep, derive(key, 0))
        cuts = _cut(owners, self.tile_length, self.window)
        contexts = _draw_contexts(
            items, cuts, self.noise, self.tile_length, self.tile_negatives, derive(key, 1)
        )
        labels = _label(
            contexts, owners, cuts, self.tile_length, self.least_reach, self.window, derive(key, 2)
        )
        order = _shuffled(len(cuts), derive(key, 3))
        return contexts[order, : self.tile_length], contexts[order], labels[order]


@kernel
def _subsample(offsets: Ints, items: Ints, keep: Floats, key: int) -> tuple[Ints, Ints]:
    """The items that remain and the sequence of each. A sequence of one item has no pair."""
    kept, owners = np.empty(len(items), np.int32), np.empty(len(items), np.int32)
    count = 0
    for sequence in range(len(offsets) - 1):
        first = count
        for place in range(offsets[sequence], offsets[sequence + 1]):
            if uniform(key, place) < keep[items[place]]:
                kept[count], owners[count] = items[place], sequence
                count += 1
        if count == first + 1:
            count = first
    return kept[:count], owners[:count]


@kernel
def _cut(owners: Ints, length: int, window: int) -> Ints:
    """For each tile: its start, its first place that no earlier tile held, and its end."""
    cuts = np.empty((len(owners) // (length - window) + 1, 3), np.int64)
    count = fresh = 0
    while fresh < len(owners):
        start = fresh
        while start > max(fresh - window, 0) and owners[start - 1] == owners[fresh]:
            start -= 1
        end = min(start + length, len(owners))
        cuts[count, 0], cuts[count, 1], cuts[count, 2] = start, fresh, end
        count, fresh = count + 1, end
    return cuts[:count]


@kernel
def _draw_contexts(
    items: Ints, cuts: Ints, noise: Floats, length: int, negatives: int, key: int
) -> Ints:
    contexts = np.full((len(cuts), length + negatives), ABSENT, np.int32)
    for tile in range(len(cuts)):
        for place in range(cuts[tile, 2] - cuts[tile, 0]):
            contexts[tile, place] = items[cuts[tile, 0] + place]
        for slot in range(negatives):
            draw = uniform(key, tile * negatives + slot)
            contexts[tile, length + slot] = choose(noise, 0, len(noise), draw)
    return contexts


@kernel
def _label(
    contexts: Ints, owners: Ints, cuts: Ints, length: int, least: int, most: int, key: int
) -> Ints:
    labels = np.full((len(cuts), length, contexts.shape[1]), NO_SAMPLE, np.int8)
    for tile in range(len(cuts)):
        start, fresh, end = cuts[tile, 0], cuts[tile, 1], cuts[tile, 2]
        items = contexts[tile]
        for target in range(start, end):
            row = labels[tile, target - start]
            reach = least + int(uniform(key, target) * (most - least + 1))
            low, high = max(target - reach, start), min(target + reach + 1, end)
            positives = 0
            for other in range(low, high):
                if (
                    other != target
                    and owners[other] == owners[target]
                    and max(other, target) >= fresh
                ):
                    row[other - start] = POSITIVE
                    positives += 1
            if positives == 0:
                continue
            # A draw that hits the target or its window is no sample. It is not drawn again,
            # since a tiny graph may have no true negative.
            row[length:] = NEGATIVE
            for other in range(low, high):
                if owners[other] == owners[target]:
                    for slot in range(length, len(items)):
                        if items[slot] == items[other - start]:
                            row[slot] = NO_SAMPLE
    return labels


@kernel
def _shuffled(size: int, key: int) -> Ints:
    order = np.empty(size, np.int64)
    for place in range(size):
        order[place] = permute(key, place, size)
    return order
