"""The Airflow plugin: a Report tab on runs and their tasks, and a Trend tab on DAGs."""

from typing import TYPE_CHECKING, Literal

from airflow.plugins_manager import AirflowPlugin

if TYPE_CHECKING:
    from starlette.types import Receive, Scope, Send

# The addresses are relative to the UI's base, so they also hold when Airflow is under a subpath.
_REPORT, _TREND = "eges/{DAG_ID}/run?id={RUN_ID}", "eges/{DAG_ID}/trend"
_TABS: tuple[tuple[str, Literal["dag", "dag_run", "task", "task_instance"], str], ...] = (
    ("Report", "dag_run", _REPORT),
    ("Report", "task_instance", _REPORT),
    ("Trend", "dag", _TREND),
    ("Trend", "task", _TREND),
)


async def _serve(scope: "Scope", receive: "Receive", send: "Send") -> None:
    # Every Airflow process loads plugins, and only the API server should pay for its imports.
    from eges.dags.plugin_pages import app

    await app(scope, receive, send)


class EgesPlugin(AirflowPlugin):
    name = "eges"
    fastapi_apps = [{"name": "eges", "app": _serve, "url_prefix": "/eges"}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {
            "name": name,
            "destination": destination,
            "href": href,
            "url_route": f"eges-{destination.replace('_', '-')}",
            "applies_to": {"dag.tags.name": ["eges"]},
        }
        for name, destination, href in _TABS
    ]
