"""Averages vectors over the graph, which restores the local detail that training blurs."""

import numpy as np
from scipy import sparse

from eges.core.arrays import Floats, unit


def smooth(vectors: Floats, weights: sparse.csr_array, steps: int) -> Floats:
    """Repeats V = unit(V + P V), where P holds a walk's transition probabilities."""
    if steps == 0:
        return vectors
    totals = np.maximum(weights.sum(axis=1), 1e-12)
    transitions = (sparse.diags_array(1 / totals) @ weights).astype(np.float32)
    vectors = unit(vectors)
    for _ in range(steps):
        vectors = unit(vectors + transitions @ vectors)
    return vectors
