"""Wires a config's tasks: the wait, one for each stage, the report and the cleaning."""

import datetime as dt
import math
from importlib.resources import files
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, BaseOperator, Param, TriggerRule, chain

from eges.core.config import Config
from eges.core.config_airflow import Airflow
from eges.core.errors import EgesError
from eges.core.stages import STAGES, Stage
from eges.dags.configs import default_dag_id, read_configs
from eges.dags.operators import Clean, OtherPythonStage, Publish, PythonStage, Refuse, Report
from eges.dags.spark_operator import SparkStage
from eges.dags.timetable import DayBefore
from eges.dags.waiting import WaitForData


def build_dags(location: str | Path) -> list[DAG]:
    """A DAG for a config, or for each in a folder. A broken config gets one that says why."""
    dags: dict[str, DAG] = {}
    for file in read_configs(Path(location)):
        try:
            if isinstance(file.content, EgesError):
                raise file.content
            dag = _pipeline(file.dag_id, file.path, file.content)
        except EgesError as error:
            dag = _broken(file.path, error)
        dags[dag.dag_id] = dag
    if not dags:
        raise EgesError(f"There is no .toml file in {location}.")
    return list(dags.values())


def _pipeline(dag_id: str, path: Path, config: Config) -> DAG:
    settings = config.airflow
    schedule = DayBefore(settings.schedule, config.events.timezone)
    schedule.validate()
    with DAG(
        dag_id,
        description=f"Item embeddings from {path}",
        schedule=schedule,
        catchup=False,
        # One more than can be waiting for their data, so that a missing day blocks no other.
        max_active_runs=1 + math.ceil((settings.wait_hours + settings.delay_minutes / 60) / 24),
        params={
            "date": Param(
                None, type=["null", "string"], format="date", description="The day to run."
            )
        },
        default_args=_task_defaults(path, settings),
        doc_md=(files("eges.dags") / "runbook.md").read_text(),
        tags={"eges"},
    ) as dag:
        wait = WaitForData(task_id="wait", poke_interval=60 * settings.poll_minutes)
        stages = [_stage(stage, dag_id, settings) for stage in STAGES]
        unless_skipped: dict[str, Any] = {"trigger_rule": TriggerRule.NONE_SKIPPED}
        report = Report(task_id="report", **unless_skipped)
        clean = Clean(task_id="clean", **unless_skipped)
        chain(wait, *stages, report, clean)
        # Airflow judges a run by its last tasks, and `clean` succeeds after a failure too.
        [stages[-1], report, clean] >> EmptyOperator(task_id="done")
    return dag


def _task_defaults(path: Path, settings: Airflow) -> dict[str, Any]:
    return {
        "config_path": str(path),
        "retries": settings.retries,
        "retry_delay": dt.timedelta(minutes=settings.retry_minutes),
        "execution_timeout": dt.timedelta(minutes=settings.timeout_minutes),
        "on_failure_callback": settings.on_failure and _callback(settings.on_failure),
    }


def _callback(name: str) -> Any:
    try:
        function = resolve_name(name)
    except Exception as error:  # whatever the user's module raises
        raise EgesError(f"airflow.on_failure: cannot import {name}: {error}.") from None
    if not callable(function):
        raise EgesError(f"airflow.on_failure: {name} is not a function.")
    return function


def _stage(stage: Stage, dag_id: str, settings: Airflow) -> BaseOperator:
    task: dict[str, Any] = {"task_id": stage.name, "doc_md": stage.summary}
    if stage.on_spark:
        return SparkStage(**task)
    if stage.name == "publish":
        return Publish(**task, outlets=[Asset(f"{dag_id}.tables")])
    if stage.name == "train":
        task["execution_timeout"] = dt.timedelta(minutes=settings.train_timeout_minutes)
        placement = {"pool": settings.train_pool, "queue": settings.train_queue}
        task |= {key: value for key, value in placement.items() if value}
        if settings.train_python:
            return OtherPythonStage(**task, python=settings.train_python)
    return PythonStage(**task)


def _broken(path: Path, error: EgesError) -> DAG:
    """An import error would hide every DAG of the file. This one fails at once, and daily."""
    with DAG(
        f"{default_dag_id(path)}.broken",
        description=str(error)[:2000],
        schedule=DayBefore("@daily", "UTC"),  # a plain one would first run tomorrow
        is_paused_upon_creation=False,
        doc_md="This config cannot be used. Once it is mended, its own DAG replaces this one.\n\n"
        + "".join(f"    {line}\n" for line in str(error).splitlines()),
        tags={"eges broken"},
    ) as dag:
        Refuse(task_id="read_config", message=str(error), retries=0)
    return dag
