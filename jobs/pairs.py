"""Reads the (item, next item) pairs that the graph stage keeps for judging a run."""

from typing import Literal

from eges.core import storage
from eges.jobs.job import Job
from eges.models.metrics import Pairs

MIN_PAIRS = 100  # fewer say nothing, even about a handful of choices


def read_pairs(job: Job, part: Literal["validation", "report", "today"]) -> Pairs | None:
    """In hashed order of session, so that any head of them is a fair sample. None if too few."""
    table = storage.read_table(job.input("graph", f"{part}_pairs"))
    return Pairs(*(c.to_numpy() for c in table.columns)) if len(table) >= MIN_PAIRS else None
