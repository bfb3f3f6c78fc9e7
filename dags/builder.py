"""Wires one task for each stage."""

from pathlib import Path

from airflow.sdk import DAG, Param, chain
from airflow.timetables.interval import CronDataIntervalTimetable

from eges.core.config_file import load_config
from eges.core.stages import STAGES
from eges.dags.operators import PythonStage, SparkStage

RUNBOOK = """\
Trains item embeddings on the window of events that ends with the run's day, and publishes them.

- **Which day?** The `date` parameter, else the logical date, else yesterday.
- **A task failed.** The last lines of its log name the cause. Mend it and clear that task with
  its downstream; earlier stages are not redone. Readers stay on the last published version.
- **The input was corrected.** Clear `ingest` with its downstream.
"""


def build_dag(config_path: str | Path, dag_id: str = "eges") -> DAG:
    config_path = Path(config_path).expanduser().absolute()
    config = load_config(config_path)
    with DAG(
        dag_id,
        # With a plain cron string, the run that starts on day D + 1 would be named D + 1, not D.
        schedule=CronDataIntervalTimetable("0 0 * * *", config.events.timezone),
        catchup=False,
        max_active_runs=1,
        params={"date": Param(None, type=["null", "string"], format="date")},
        doc_md=RUNBOOK,
        tags={"eges"},
    ) as dag:
        chain(
            *(
                (SparkStage if stage.on_spark else PythonStage)(
                    task_id=stage.name, doc_md=stage.summary, config_path=str(config_path)
                )
                for stage in STAGES
            )
        )
    return dag
