"""Stage: smooths the trained vectors over the graph, and lists each item's nearest."""

import numpy as np
import pyarrow as pa

from eges.core import storage
from eges.core.arrays import to_lists, to_matrix, unit
from eges.core.search import nearest
from eges.jobs.adjacency import read_adjacency
from eges.jobs.job import Figures, Job
from eges.models.smoothing import smooth

_BLOCK = 1 << 14


def run(job: Job) -> Figures:
    trained = storage.read_table(job.input("train", "vectors"))
    numbers, ids = trained["item"].to_numpy(), trained["item_id"].combine_chunks()
    adjacency = read_adjacency(job, job.upstream["graph"].figures["items"])[numbers][:, numbers]
    vectors = smooth(to_matrix(trained["embedding"]), adjacency, job.config.model.smoothing)
    items = {"item_id": ids, "embedding": to_lists(vectors)}
    items |= {name: trained[name] for name in ("is_cold", "events")}
    storage.write_table(job.output("items"), pa.table(items))

    vectors, listed = unit(vectors), 0
    for part, rows in enumerate(np.array_split(np.arange(len(ids)), len(ids) // _BLOCK + 1)):
        found, scores = nearest(vectors[rows], rows, vectors, job.config.neighbors.count)
        count = found.shape[1]
        neighbors = {
            "item_id": ids.take(rows.repeat(count)),
            "rank": np.tile(np.arange(1, count + 1, dtype=np.int32), len(rows)),
            "neighbor_id": ids.take(found.ravel()),
            "score": scores.ravel(),
        }
        storage.write_table(job.output("neighbors"), pa.table(neighbors), part)
        listed += found.size
        job.progress(rows[-1] + 1, len(ids), f"{rows[-1] + 1:,} of {len(ids):,} items")
    return {"items": len(ids), "neighbors": listed}
