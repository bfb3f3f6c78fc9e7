"""Runs all the stages in this process, on embedded Spark."""

import datetime as dt
import os

from eges.cli.terminal import messages, progress_bar, show_finished
from eges.core.config import Config
from eges.core.stages import STAGES
from eges.core.warehouse import unique_name
from eges.jobs.runner import Run


def run_pipeline(config: Config, date: dt.date | None) -> None:
    from eges.jobs import spark

    # TensorFlow's start-up notices; oneDNN serves none of the compiled steps.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    run = Run(unique_name(), config, date)
    for stage in STAGES:
        if not stage.on_spark:
            spark.stop()
        with progress_bar(stage) as progress:
            commit, reused = run.stage(stage, progress)
        show_finished(stage, commit, reused)
    messages.print(f"Published {commit.date} in {config.run.warehouse}")
