"""Reads the graph's edges as a sparse matrix."""

from scipy import sparse

from eges.core import storage
from eges.jobs.job import Job


def read_edges(job: Job, weight: str, table: str = "edges") -> sparse.csr_array:
    """One column of weights, by the item numbers of [source, target]."""
    edges = storage.read_table(job.input("graph", table), ["source", "target", weight])
    sources, targets, weights = (column.to_numpy() for column in edges.columns)
    size = job.upstream["graph"].figures["items"]
    matrix = sparse.csr_array((weights, (sources, targets)), shape=(size, size))
    matrix.eliminate_zeros()
    return matrix
