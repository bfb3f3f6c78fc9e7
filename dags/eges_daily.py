"""The Airflow DAG file: one daily DAG for the config that EGES_CONFIG names."""

import os

from eges.core.errors import EgesError
from eges.dags.builder import build_dag

if "EGES_CONFIG" not in os.environ:
    raise EgesError("Set EGES_CONFIG to the path of an eges config, in Airflow's environment.")

dag = build_dag(os.environ["EGES_CONFIG"])
