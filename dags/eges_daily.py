"""The Airflow DAG file: one DAG for each config that EGES_CONFIG names."""

from eges.dags.builder import build_dags
from eges.dags.configs import configured_location

globals().update({f"dag {dag.dag_id}": dag for dag in build_dags(configured_location())})
