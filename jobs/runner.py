"""Runs one stage: reuses a finished attempt with the same fingerprint, or makes a new one."""

import datetime as dt
import importlib
import logging
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from eges.core import sources
from eges.core.config import Config
from eges.core.errors import EgesError
from eges.core.stages import STAGES, Stage
from eges.core.warehouse import Commit, Warehouse, fingerprint
from eges.core.window import today
from eges.jobs.job import Figures, Job, Progress

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """One pass through the stages. Its stages may run in different processes."""

    name: str
    config: Config
    date: dt.date | None = None  # by default, the last finished day that has events
    area: str | None = None  # where to work, if not in the config's warehouse

    @property
    def warehouse(self) -> Warehouse:
        return Warehouse(self.area or self.config.run.warehouse)

    def stage(self, stage: Stage, progress: Progress) -> tuple[Commit, bool]:
        """Returns the stage's marker, and whether an earlier attempt was reused."""
        try:
            upstream = self._upstream(stage)
            parent = list(upstream.values())[-1].folder if upstream else None
            settings = stage.settings_from(self.config)
            key = fingerprint(stage.logic_version, settings, parent or self._sources())
            reused = self.warehouse.find_commit(stage.name, key) if stage.reusable else None
            commit = reused or self._attempt(stage, key, parent, upstream, progress)
            self.warehouse.record(self.name, stage.name, commit)
        except OSError as error:
            raise EgesError(
                f"{stage.name} could not read or write a file: {error}. "
                f"Check the permissions and the free space of {self.warehouse.root}."
            ) from error
        return commit, reused is not None

    def logged_stage(self, stage: Stage) -> Commit:
        """Runs a stage for a scheduler: progress and counts go to the log."""
        commit, reused = self.stage(stage, logged_progress(stage))
        log.info("%s %s: %s", stage.name, "reused" if reused else "finished", commit.figures)
        return commit

    def _upstream(self, stage: Stage) -> dict[str, Commit]:
        commits: dict[str, Commit] = {}
        parent = None
        for earlier in STAGES[: STAGES.index(stage)]:
            commits[earlier.name] = commit = self.warehouse.recorded(self.name, earlier.name)
            if commit.parent != parent:
                raise EgesError(
                    f"The input of {earlier.name} has been redone since it ran. "
                    f"Rerun {earlier.name} and the stages after it."
                )
            parent = commit.folder
        return commits

    def _sources(self) -> list[Any]:
        """What the first stage reads. The default day also depends on today's date."""
        files = sources.event_files(self.config, self.date), sources.catalog_files(self.config)
        return [*files, self.date, self.date is None and today(self.config)]

    def _attempt(
        self,
        stage: Stage,
        key: str,
        parent: str | None,
        upstream: dict[str, Commit],
        progress: Progress,
    ) -> Commit:
        folder = self.warehouse.new_attempt(stage.name, key)
        job = Job(self.config, self.warehouse, folder, upstream, self.date, progress)
        module = importlib.import_module(f"eges.jobs.{stage.name}")
        started = time.perf_counter()
        with _engine(stage, job):
            figures: Figures = module.run(job)
        commit = Commit(
            folder=folder,
            parent=parent,
            date=figures.pop("date", None) or job.window.last,
            seconds=round(figures.pop("seconds", time.perf_counter() - started), 3),
            settings=stage.settings_from(self.config),
            figures=figures,
        )
        self.warehouse.commit(commit)
        return commit


def logged_progress(stage: Stage, every_seconds: float = 10) -> Progress:
    """Progress as log lines, for where there is no terminal to draw on."""
    last = time.monotonic()

    def report(done: float, total: float, note: str) -> None:
        nonlocal last
        if time.monotonic() - last >= every_seconds:
            last = time.monotonic()
            log.info("%s %.0f%%: %s", stage.name, 100 * done / total, note)

    return report


def _engine(stage: Stage, job: Job) -> AbstractContextManager[None]:
    if not stage.on_spark:
        return nullcontext()
    from eges.jobs.spark import supervised  # only Spark's stages may need PySpark installed

    return supervised(stage.name, job.progress)
