"""Runs all the stages in this process, on embedded Spark."""

import datetime as dt

from eges.cli.terminal import messages, progress_bar, show_finished
from eges.core.config import Config
from eges.core.stages import STAGES
from eges.core.warehouse import unique_name
from eges.jobs.runner import Run


def run_pipeline(config: Config, date: dt.date | None) -> None:
    from eges.jobs import spark

    run = Run(unique_name(), config, date)
    for stage in STAGES:
        if not stage.on_spark:
            spark.stop()
        with progress_bar(stage) as progress:
            commit, reused = run.stage(stage, progress)
        show_finished(stage, commit, reused)
    messages.print(f"Published {commit.date} in {config.run.warehouse}")
