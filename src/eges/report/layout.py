"""Places vectors in the plane so that neighbours stay together.

This is t-SNE on the graph of nearest neighbours, with each step's repulsion estimated from a
sample of the points. That takes a fraction of a second, where the usual libraries take several.
"""

import numpy as np
from scipy import sparse

from eges.core.arrays import Floats, Ints

_NEIGHBORS, _REPELLERS, _STEPS = 24, 96, 300
# Stronger attraction lets clusters form early on.
_EARLY_STEPS, _EARLY_PULL = 80, 8.0


def nearest(directions: Floats) -> Ints:
    """For unit vectors, [items, dim], the rows of each one's nearest others: [items, k]."""
    distances = -directions @ directions.T
    np.fill_diagonal(distances, np.inf)
    k = min(_NEIGHBORS, len(directions) - 1)
    return np.argpartition(distances, k, axis=1)[:, :k]


def lay_out(directions: Floats, neighbors: Ints) -> Floats:
    """Points in the unit square, [items, 2]. The same vectors give the same points."""
    (size, k), random = neighbors.shape, np.random.default_rng(0)
    owners = np.repeat(np.arange(size), k)
    graph = sparse.csr_array((np.ones(size * k, np.float32), (owners, neighbors.ravel())))
    graph.resize(size, size)
    graph = (graph + graph.T) / (2 * k)
    starts, ends = np.repeat(np.arange(size), np.diff(graph.indptr)), graph.indices
    pulls = graph.copy()

    points = _first_guess(directions, random)
    velocity = np.zeros_like(points)
    for step in range(_STEPS):
        plane = points.view(np.complex64).ravel()
        gaps = plane[starts] - plane[ends]
        pulls.data = graph.data / (1 + gaps.real**2 + gaps.imag**2)
        pull = pulls @ points - points * pulls.sum(axis=1)[:, None]
        push = _repulsion(points, points[random.permutation(size)[:_REPELLERS]])
        strength = _EARLY_PULL if step < _EARLY_STEPS else 1.0
        cooling = min(1.0, 4 * (1 - step / _STEPS))  # or the sampling would leave its jitter
        velocity = 0.8 * velocity + cooling * (pull + push / strength)
        points += velocity
    points -= points.min(axis=0)
    points /= np.maximum(points.max(axis=0), 1e-9)
    return points


def _first_guess(directions: Floats, random: np.random.Generator) -> Floats:
    """The two principal components, and a little noise to part equal vectors."""
    centred = directions - directions.mean(axis=0)
    points = centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    noise = random.normal(0, 1e-3, (len(points), 2))
    return np.ascontiguousarray(0.1 * points / (points.std() + 1e-9) + noise, np.float32)


def _repulsion(points: Floats, others: Floats) -> Floats:
    squares = (points**2).sum(axis=1)[:, None] - 2 * points @ others.T + (others**2).sum(axis=1)
    nearness = 1 / (1 + np.maximum(squares, 0))  # [items, others]
    pushes = nearness**2 * (len(points) / nearness.sum())
    force: Floats = points * pushes.sum(axis=1, keepdims=True) - pushes @ others
    return force
