"""Reads the graph's edges as a sparse matrix."""

from scipy import sparse

from eges.core import storage
from eges.jobs.job import Job


def read_adjacency(job: Job, size: int) -> sparse.csr_array:
    """Weights by [source, target], for the first `size` item numbers."""
    edges = storage.read_table(job.input("graph", "edges"))
    sources, targets, weights = (edges[n].to_numpy() for n in ("source", "target", "weight"))
    return sparse.csr_array((weights, (sources, targets)), shape=(size, size))
