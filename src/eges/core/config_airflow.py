"""The settings that only the DAG reads."""

from eges.core.config_section import Section


class Airflow(Section):
    """How the DAG is scheduled."""
