"""From trained vectors to published ones: a projection, smoothing over the graph, and popularity.

Training finds the broad structure. Smoothing restores the local detail that it blurs, and whitening
beforehand keeps a few strong directions from taking over as it does so.
"""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel
from scipy import sparse

from eges.core.arrays import Flags, Floats, Ints, unit
from eges.core.projection import Projection

_SHARPNESS = 1.5  # strong edges count for more than their weight
_PULL = 0.7  # of an item's neighbours together, against 1 for the item itself
_MIN_DIM_FOR_POPULARITY = 16  # it takes the place of the weakest direction


class Shape(BaseModel, frozen=True):
    """The defaults are for logs too small to choose from, where centring would do harm."""

    smoothing: int = 2  # steps; 0 leaves the vectors as trained, whatever else is set
    centred: float = 0  # each of these three from 0, not at all, to 1, fully
    whitened: float = 0
    with_context: float = 0  # how much of an item's row of Z is added to its H
    popularity: float = 0.2  # the last coordinate: this for a cold item, up to thrice this


@dataclass(frozen=True)
class Shaper:
    """A row of zeros stands for no vector, here and in the result."""

    trained: Floats
    contexts: Floats
    is_cold: Flags
    events: Ints
    transitions: sparse.csr_array

    def shaped(self, shape: Shape) -> tuple[Floats, Projection | None]:
        if shape.smoothing == 0:
            return self._filled(self.trained.copy(), self.is_cold), None
        vectors, projection = self.projected(shape)
        vectors = smooth(vectors, self.transitions, shape.smoothing)
        lacking = np.asarray(~vectors.any(axis=1))
        return self.lifted(self._filled(vectors, lacking), shape), projection

    @property
    def has_edges(self) -> Flags:
        return np.asarray(np.diff(self.transitions.indptr) > 0)

    def projected(self, shape: Shape) -> tuple[Floats, Projection]:
        vectors, centre = _directions(self.trained, shape.centred)
        if shape.with_context:
            vectors += np.float32(shape.with_context) * _directions(self.contexts, shape.centred)[0]
        spread, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
        matrix = axes[:, ::-1].astype(np.float32)  # the strongest direction first
        matrix /= np.maximum(spread[::-1] / max(spread[-1], 1e-12), 1e-4) ** (shape.whitened / 2)
        if len(matrix) >= _MIN_DIM_FOR_POPULARITY:
            matrix[:, -1] = 0
        rise = np.zeros_like(centre)
        rise[-1] = _popularity(shape, len(matrix))
        return unit(vectors @ matrix), Projection(centre, matrix, rise)

    def lifted(self, vectors: Floats, shape: Shape) -> Floats:
        """With popularity as the last coordinate, so that cosine alone favours likely items."""
        fame = np.log1p(self.events) * (~self.is_cold | self.has_edges)
        heights = _popularity(shape, vectors.shape[1]) * (1 + 2 * fame / max(fame.max(), 1))
        lifted = vectors.copy()
        lifted[:, -1] += heights * vectors.any(axis=1)
        return unit(lifted)

    def _filled(self, vectors: Floats, lacking: Flags) -> Floats:
        """Gives items that have edges, but were not trained, their neighbours' direction.

        Most were seen only in held-out sessions. The faint noise matters only to a group that links
        to nothing else, whose members then agree on a direction of their own.
        """
        rows = np.flatnonzero(lacking & self.has_edges)
        noise = np.random.default_rng(0).standard_normal((len(rows), vectors.shape[1]))
        vectors[rows] += 1e-6 * noise
        transitions = self.transitions[rows]
        for _ in range(8):
            vectors[rows] = unit(vectors[rows] + _PULL * unit(transitions @ vectors))
        return vectors


def _popularity(shape: Shape, dim: int) -> float:
    return shape.popularity if dim >= _MIN_DIM_FOR_POPULARITY else 0


def transitions(forward: sparse.csr_array) -> sparse.csr_array:
    """P, in both directions, from weights by [earlier item, later item]."""
    weights = (forward + forward.T).power(_SHARPNESS)
    totals = np.maximum(weights.sum(axis=1), 1e-30)
    return (sparse.diags_array(1 / totals) @ weights).astype(np.float32)


def smooth(vectors: Floats, transitions: sparse.csr_array, steps: int) -> Floats:
    """Repeats V = unit(V + pull * unit(P V))."""
    for _ in range(steps):
        vectors = unit(vectors + _PULL * unit(transitions @ vectors))
    return vectors


def _directions(vectors: Floats, centred: float) -> tuple[Floats, Floats]:
    vectors, exists = unit(vectors), vectors.any(axis=1, keepdims=True)
    centre = (vectors.sum(axis=0, dtype=float) * centred / max(exists.sum(), 1)).astype(np.float32)
    return np.subtract(vectors, centre, out=vectors, where=exists), centre
