"""What a team could have without embeddings. Each gives a list of `count` rows for each source."""

import numpy as np
from scipy import sparse

from eges.core.arrays import Flags, Floats, Ints, unit
from eges.core.fields import ABSENT
from eges.models.shaping import smooth

_SMOOTHING_STEPS = 8
_CELLS_AT_ONCE = 1 << 24

# Items are numbered from the most frequent, so in each baseline a tie goes to the lower row.


def popular(size: int, sources: Ints, count: int) -> Ints:
    return _best(sparse.csr_array((len(sources), size)), sources, count)


def co_visited(weights: sparse.csr_array, sources: Ints, count: int) -> Ints:
    """By edge weight; popular items fill a short list."""
    return _best(weights[sources], sources, count)


def same_attributes(codes: list[Ints], listable: Flags, sources: Ints, count: int) -> Ints:
    """By the number of shared field values, then by popularity."""
    slots = np.hstack(codes)
    owners, values = np.nonzero(slots != ABSENT)[0], slots[slots != ABSENT]
    shape = len(slots), slots.max() + 2
    has = sparse.csr_array((np.ones(len(values), np.float32), (owners, values)), shape=shape)
    holders = (has * listable[:, None]).T.tocsr()
    holders.eliminate_zeros()
    blocks = np.array_split(sources, len(sources) * len(slots) // _CELLS_AT_ONCE + 1)
    return np.vstack([_best(has[block] @ holders, block, count) for block in blocks])


def smoothed_random(transitions: sparse.csr_array, dim: int, seed: int) -> Floats:
    """Vectors with no training: what smoothing alone gives."""
    noise = np.random.default_rng(seed).standard_normal((transitions.shape[0], dim), np.float32)
    return smooth(unit(noise), transitions, _SMOOTHING_STEPS)


def _best(scores: sparse.csr_array, sources: Ints, count: int) -> Ints:
    lists, filler = np.full((len(sources), count), ABSENT), range(min(count + 1, scores.shape[1]))
    for place, source in enumerate(sources):
        own = slice(*scores.indptr[place : place + 2])
        rows, values = scores.indices[own], scores.data[own]
        if len(rows) > count + 1:
            contends = values >= np.partition(values, -count - 1)[-count - 1]
            rows, values = rows[contends], values[contends]
        ranked = rows[np.lexsort((rows, -values))[: count + 1]].tolist()
        listed = [row for row in dict.fromkeys([*ranked, *filler]) if row != source][:count]
        lists[place, : len(listed)] = listed
    return lists
