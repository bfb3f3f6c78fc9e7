"""Reads the (item, next item) pairs that the graph stage keeps for judging a run."""

from typing import Literal

import numpy as np

from eges.core import storage
from eges.jobs.job import Job
from eges.models.metrics import Pairs

_MIN_PAIRS, _MIN_SESSIONS = 100, 20  # fewer say nothing, even about a handful of choices


def read_pairs(job: Job, part: Literal["validation", "report", "today"]) -> Pairs | None:
    """Shuffled, so that any head of them is a fair sample. None if there are too few."""
    table = storage.read_table(job.input("graph", f"{part}_pairs"))
    if len(table) < _MIN_PAIRS or len(table["session"].unique()) < _MIN_SESSIONS:
        return None
    pairs = Pairs(*(column.to_numpy() for column in table.columns))
    return pairs.take(np.random.default_rng(0).permutation(len(table)))
