"""What a stage is given. Each stage's module has `run(job) -> Figures`."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from eges.core.config import Config
from eges.core.warehouse import Commit, Warehouse
from eges.core.window import Window

Figures: TypeAlias = dict[str, Any]  # a stage's counts, for its marker and the manifest
Progress: TypeAlias = Callable[[float, float, str], None]  # done, total, a short note


@dataclass(frozen=True)
class Job:
    config: Config
    warehouse: Warehouse
    folder: str  # this attempt's, relative to the warehouse
    upstream: dict[str, Commit]  # the earlier stages of this run
    requested_date: dt.date | None
    progress: Progress

    @property
    def window(self) -> Window:
        """Known once ingest has settled the run's day."""
        return Window.ending(self.upstream["ingest"].date, self.config)

    def input(self, stage: str, table: str) -> str:
        return self.warehouse.locate(self.upstream[stage].folder, table)

    def output(self, table: str) -> str:
        return self.warehouse.locate(self.folder, table)
