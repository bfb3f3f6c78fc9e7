"""A run's trained model and graph, as the stages after training read them."""

from functools import cached_property

import numpy as np

from eges.core import fields, storage
from eges.core.arrays import Floats, to_matrix
from eges.core.choices import Ranking
from eges.core.links import Links
from eges.core.ranking import Items, Ranker, Weights
from eges.jobs.adjacency import read_edges
from eges.jobs.job import Job
from eges.models.shaping import Shape, Shaper, transitions


class Fitted:
    """Every array has a row for each item number.

    Choices and scores are made without the held-out sessions. What is published includes them.
    """

    def __init__(self, job: Job, with_held_out: bool = False) -> None:
        self._job = job
        self.items = storage.read_table(job.input("graph", "items"))
        self.events, self.forward = self.items["events"].to_numpy(), read_edges(job, "forward")
        if with_held_out:
            self.events = self.events + self.items["held_out"].to_numpy()
            self.forward += read_edges(job, "forward", "held_out_edges")
        # An item that only the held-out sessions reveal must not be listed when they judge.
        self.is_known = (self.events > 0) | self.items["in_catalog"].to_numpy()
        trained = storage.read_table(job.input("train", "vectors"))
        has_fields = job.upstream["train"].figures["model"] != "bge"
        self.codes = fields.from_columns(self.items) if has_fields else []
        self.shaper = Shaper(
            trained=to_matrix(trained["embedding"]),
            contexts=to_matrix(trained["context"]),
            is_cold=trained["is_cold"].to_numpy(),
            events=self.events,
            transitions=transitions(self.forward),
        )

    @property
    def shape(self) -> Shape:
        return Shape(**self._job.upstream["calibrate"].figures["shape"])

    @property
    def weights(self) -> Weights:
        return Weights(**self._job.upstream["calibrate"].figures["weights"])

    @property
    def ranking(self) -> Ranking:
        ranking: Ranking = self._job.upstream["calibrate"].settings["neighbors"]["ranking"]
        return ranking

    @cached_property
    def _links(self) -> Links:
        return Links.strongest(self.forward)

    def ranker(self, vectors: Floats, ranking: Ranking, weights: Weights) -> Ranker:
        """For judging past sessions, to which today's availability does not apply."""
        listable = self.is_known & np.any(vectors, axis=1)
        items = Items(vectors, self.events, self.codes, self._links, listable)
        return Ranker(items, ranking, weights)
