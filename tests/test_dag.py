"""The DAG, parsed and run by a real Airflow in a home of its own."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import eges
from eges.core.stages import STAGES
from support import BIN, assert_same_tables, command


@pytest.fixture(scope="module")
def config(shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dag") / "a {{ shop }}'s folder"
    shutil.copytree(shop.parent, folder, ignore=shutil.ignore_patterns("warehouse"))
    return folder / shop.name


@pytest.fixture(scope="module")
def environment(config, tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    (home / "dags").mkdir()
    shutil.copy(command("dag-file").stdout.strip(), home / "dags")
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("AIRFLOW", "PYSPARK"))}
    environment = inherited | {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "EGES_CONFIG": str(config),
    }
    subprocess.run(
        [BIN / "airflow", "db", "migrate"], env=environment, check=True, capture_output=True
    )
    return environment


def evaluate(environment, program):
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    return json.loads(printed.splitlines()[-1])


def test_the_dag_chains_one_task_a_stage_and_imports_no_engine(environment):
    tasks, engines = evaluate(
        environment,
        """
import json, sys
from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from eges.dags.eges_daily import dag
tasks = [[t.task_id, isinstance(t, SparkSubmitOperator), [*t.upstream_task_ids]] for t in dag.tasks]
print(json.dumps([tasks, [*{"pyspark", "tensorflow"} & sys.modules.keys()]]))
""",
    )
    names = [stage.name for stage in STAGES]
    assert tasks == [[s.name, s.on_spark, names[:i][-1:]] for i, s in enumerate(STAGES)]
    assert engines == []


def test_the_day_is_the_parameter_else_the_logical_date_else_yesterday(environment):
    days = evaluate(
        environment,
        """
import json
from datetime import datetime
from eges.dags.operators import choose_day
midnight, later = map(datetime.fromisoformat, ["2024-01-09T15:00Z", "2024-01-20T16:00Z"])
cases = [("2024-01-05", midnight), (None, midnight), (None, None)]
print(json.dumps([str(choose_day(*case, later, "Asia/Tokyo")) for case in cases]))
""",
    )
    assert days == ["2024-01-05", "2024-01-10", "2024-01-20"]


def run_dag(environment):
    arguments = [BIN / "airflow", "dags", "test", "eges", "2024-01-28"]
    return subprocess.run(arguments, env=environment, capture_output=True, text=True, timeout=900)


def test_a_missing_spark_connection_is_refused(environment):
    done = run_dag(environment)
    assert done.returncode != 0
    assert "Airflow has no connection 'spark_default'" in done.stdout + done.stderr


def test_airflow_publishes_the_same_tables_as_the_cli(environment, config, tmp_path):
    connection = json.dumps({"conn_type": "spark", "host": "local[2]"})
    done = run_dag(environment | {"AIRFLOW_CONN_SPARK_DEFAULT": connection})
    assert done.returncode == 0, done.stdout[-5000:]
    assert command("run", config, "--warehouse", tmp_path).returncode == 0
    assert_same_tables(eges.load(config.parent / "warehouse"), eges.load(tmp_path))
