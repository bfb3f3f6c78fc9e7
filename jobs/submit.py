"""One stage of one run, for `spark-submit` or for another interpreter."""

import argparse
import datetime as dt
import logging
import sys

from eges.core.config_file import load_config
from eges.core.errors import EgesError
from eges.core.stages import STAGE_NAMED, Stage
from eges.jobs.runner import Run, quieten_tensorflow


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", choices=STAGE_NAMED)
    parser.add_argument("--config", required=True)
    parser.add_argument("--run", required=True, help="the name that the run's stages share")
    parser.add_argument("--date", required=True, type=dt.date.fromisoformat)
    arguments = parser.parse_args()
    quieten_tensorflow()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("eges").setLevel(logging.INFO)
    try:
        run = Run(arguments.run, load_config(arguments.config), arguments.date)
        _perform(run, STAGE_NAMED[arguments.stage])
    except EgesError as error:
        sys.exit(f"Error: {error}")


def _perform(run: Run, stage: Stage) -> None:
    try:
        if stage.on_spark:
            from eges.jobs.executors import check_cluster  # training needs no Spark

            check_cluster(run.config)
        run.logged_stage(stage)
    except EgesError as error:
        run.record.fail(stage.name, error)  # the task sees only an exit status, and reads this
        raise


if __name__ == "__main__":
    main()
