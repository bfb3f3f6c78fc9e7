"""The two ways in which a task runs a stage. Each reads the config when it starts."""

import datetime as dt
import os
import sys
import sysconfig
from importlib.resources import files
from typing import Any
from zoneinfo import ZoneInfo

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import BaseOperator, Connection, Context
from airflow.sdk.exceptions import AirflowNotFoundException

from eges.core.config_file import load_config
from eges.core.errors import EgesError
from eges.core.spark_conf import launch_properties
from eges.core.stages import STAGE_NAMED
from eges.jobs.runner import Run


def choose_day(
    parameter: str | None, logical_date: dt.datetime | None, run_after: dt.datetime, timezone: str
) -> dt.date:
    """A manual run may have no logical date, and its data interval can start two days early."""
    if parameter:
        return dt.date.fromisoformat(parameter)
    if logical_date:
        return logical_date.astimezone(ZoneInfo(timezone)).date()
    return run_after.astimezone(ZoneInfo(timezone)).date() - dt.timedelta(1)


def _run_of(context: Context, config_path: str) -> Run:
    config, dag_run = load_config(config_path), context["dag_run"]
    day = choose_day(
        context["params"]["date"], dag_run.logical_date, dag_run.run_after, config.events.timezone
    )
    return Run(f"{dag_run.dag_id}/{dag_run.run_id}", config, day)


class PythonStage(BaseOperator):
    """Runs a stage in the worker's own process."""

    def __init__(self, *, config_path: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config_path = config_path

    def execute(self, context: Context) -> dict[str, Any]:
        return _run_of(context, self.config_path).logged_stage(STAGE_NAMED[self.task_id]).figures


class SparkStage(SparkSubmitOperator):
    """Submits a stage. Its arguments are set here, after templating, so that paths stay text."""

    def __init__(self, *, config_path: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config_path = config_path

    def execute(self, context: Context) -> None:
        run = _run_of(context, self.config_path)
        self._conn_id = run.config.spark.connection
        self.name = f"eges {self.task_id} {run.date}"
        self.application = str(files("eges.jobs") / "submit.py")
        self.application_args = [
            self.task_id,
            f"--config={self.config_path}",
            f"--run={run.name}",
            f"--date={run.date}",
        ]
        master = self._master()
        self.conf = {"spark.pyspark.driver.python": sys.executable}
        if master.startswith("local"):
            self.conf["spark.pyspark.python"] = sys.executable
        self.conf |= launch_properties(run.config, master)
        # pip puts spark-submit beside this interpreter, which a service's PATH may not include.
        os.environ["PATH"] += os.pathsep + sysconfig.get_path("scripts")
        os.environ.setdefault("PYSPARK_DRIVER_PYTHON", sys.executable)
        super().execute(context)

    def _master(self) -> str:
        try:
            return Connection.get(self._conn_id).host or ""
        except AirflowNotFoundException:
            # The provider would silently submit to YARN.
            raise EgesError(
                f"Airflow has no connection {self._conn_id!r}. Add one of type spark whose host "
                "is the master, such as local[*], or change spark.connection."
            ) from None
