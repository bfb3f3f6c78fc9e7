"""What the DAG decides without Airflow: which configs it serves, and what a run waits for."""

import datetime as dt

import pytest

from eges.core.config_file import load_config
from eges.core.errors import EgesError
from eges.dags.arrival import awaited
from eges.dags.configs import find_configs, read_configs
from support import EVENTS

DAY = dt.date(2024, 1, 10)
DAILY = 'events.path="logs/{date}/*.csv"'


def test_a_broken_config_hides_no_other(project, monkeypatch):
    project.write("my books.toml", f'{EVENTS}[run]\nwarehouse = "books"')
    project.write("toys.toml", f'{EVENTS}[run]\nwarehouse = "toys"\n[airflow]\ndag_id = "play"')
    project.write("eges.tuned.toml", EVENTS).write(".#eges.toml", EVENTS).write("bad.toml", "[")
    monkeypatch.setenv("EGES_CONFIG", str(project.folder))
    assert {dag_id: path.name for dag_id, path in find_configs().items()} == {
        "eges": "eges.toml",
        "eges_my_books": "my books.toml",
        "play": "toys.toml",
    }


@pytest.mark.parametrize(
    ("extra", "setting"),
    [("", "run.warehouse"), ('[run]\nwarehouse = "b"\n[airflow]\ndag_id = "eges"', "dag_id")],
)
def test_two_configs_that_clash_are_both_refused(project, extra, setting):
    project.write("copy.toml", EVENTS + extra).write("z.toml", f'{EVENTS}[run]\nwarehouse = "z"')
    copy, original, other = (file.content for file in read_configs(project.folder))
    assert "with eges.toml" in str(copy)
    assert setting in str(original)
    assert other.run.warehouse.endswith("/z")


def waits_for(project, now, *overrides, started=None):
    now = dt.datetime.fromisoformat(now)
    started = dt.datetime.fromisoformat(started) if started else now
    return awaited(load_config(project.config, overrides), DAY, started, now)


def test_a_run_waits_for_the_end_of_the_shops_day_and_the_delay(project):
    settings = "events.timezone=Asia/Tokyo", "airflow.delay_minutes=90"
    assert "2024-01-11 01:30 JST" in waits_for(project, "2024-01-10T16:29Z", *settings)
    assert waits_for(project, "2024-01-10T16:30Z", *settings) is None
    with pytest.raises(EgesError, match="has not begun"):
        waits_for(project, "2024-01-09T14:00Z", *settings)


def test_a_run_waits_for_the_days_own_files_or_else_for_the_marker(project):
    now, marker = "2024-01-11T01:00Z", 'airflow.marker="logs/{date}/_SUCCESS"'
    project.write("logs/2024-01-09/a.csv", "x").write("logs/2024-01-10/empty.csv", "")
    assert "logs/2024-01-10/*.csv" in waits_for(project, now, DAILY)
    project.write("logs/2024-01-10/a.csv", "x")
    assert waits_for(project, now, DAILY) is None
    assert "2024-01-10/_SUCCESS" in waits_for(project, now, DAILY, marker)
    project.write("logs/2024-01-10/_SUCCESS", "")
    assert waits_for(project, now, DAILY, marker) is None


def test_a_late_schedule_gets_its_whole_wait_and_an_old_day_none(project):
    evening = "2024-01-11T22:00Z"
    assert waits_for(project, "2024-01-12T09:59Z", DAILY, started=evening)
    with pytest.raises(EgesError, match="did not arrive by 2024-01-12 10:00 UTC"):
        waits_for(project, "2024-01-12T10:00Z", DAILY, started=evening)
    with pytest.raises(EgesError, match=r"nothing at .*/logs/2024-01-10/"):
        waits_for(project, "2024-03-01T00:00Z", DAILY)


def test_a_marker_must_name_the_day(project):
    with pytest.raises(EgesError, match=r"airflow.marker: needs \{date\}"):
        load_config(project.config, ["airflow.marker=done"])
