"""A local Airflow on SQLite and loopback. `airflow standalone` would listen on all interfaces."""

import datetime as dt
import fcntl
import json
import os
import secrets
import shlex
import shutil
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPException
from importlib.metadata import distributions
from importlib.resources import files
from pathlib import Path

from eges.cli.terminal import messages
from eges.core.config import Config
from eges.core.errors import EgesError
from eges.dags.configs import VARIABLE, read_configs

HOST = "127.0.0.1"
_AIRFLOW = [sys.executable, "-m", "airflow"]


def run_airflow(
    location: Path, home: Path | None, port: int, date: dt.date | None, schedule: bool
) -> None:
    # Importing Airflow to find out would make it write its default home.
    if not list(distributions(name="apache-airflow-providers-apache-spark")):
        raise EgesError('This needs the airflow extra: in a clone, pip install ".[airflow]".')
    from eges.cli.processes import supervised  # psutil comes with Airflow

    location = location.absolute()
    configs = _usable_configs(location)
    _require_free(port)
    home = (home or (location if location.is_dir() else location.parent) / ".airflow").absolute()
    environment = _environment(location, configs, home, port, schedule)
    with _own(home), supervised(environment, home / "logs") as processes:
        password = _prepare(home)
        messages.print(f"Starting Airflow in {home}; this takes up to a minute.")
        processes.run("migrate", [*_AIRFLOW, "db", "migrate"])
        processes.run("parse", [*_AIRFLOW, "dags", "reserialize"])
        for dag_id in configs if date else ():
            day = json.dumps({"date": str(date)})
            processes.run("trigger", [*_AIRFLOW, "dags", "trigger", "--conf", day, "--", dag_id])
        processes.start("api-server", [*_AIRFLOW, "api-server"])
        processes.watch(until=lambda: _is_healthy("metadatabase", port))  # tasks need the API
        # No triggerer: the DAG waits by rescheduling.
        processes.start("dag-processor", [*_AIRFLOW, "dag-processor"])
        processes.start("scheduler", [*_AIRFLOW, "scheduler", "--skip-serve-logs"])
        processes.watch(until=lambda: _is_healthy("scheduler", port))
        print(_welcome(next(iter(configs)), home, port, password, date, schedule), flush=True)
        processes.watch()


def _usable_configs(location: Path) -> dict[str, Config]:
    found = read_configs(location)
    usable = {file.dag_id: file.content for file in found if isinstance(file.content, Config)}
    faults = [str(file.content) for file in found if isinstance(file.content, EgesError)]
    if not usable:
        raise EgesError("\n".join(faults) or f"There is no .toml file in {location}.")
    for fault in faults:
        messages.print(fault, style="yellow")
    return usable


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise EgesError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. "
            "Choose another with --port."
        ) from None


@contextmanager
def _own(home: Path) -> Iterator[None]:
    """Makes the home or locks an earlier one. The database of any other Airflow is left alone."""
    lock = home / "eges.lock"
    if home.is_dir() and any(home.iterdir()) and not lock.exists():
        raise EgesError(f"{home} holds other files. Name a new folder with --home.")
    home.mkdir(parents=True, exist_ok=True)
    home.chmod(0o700)
    with lock.open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise EgesError(f"Airflow already runs in {home}. Stop it, or use --home.") from None
        yield


def _prepare(home: Path) -> str:
    """Returns the password. Airflow would write one too, but for anyone to read."""
    (home / "dags").mkdir(exist_ok=True)
    shutil.copy(str(files("eges.dags") / "eges_daily.py"), home / "dags")
    passwords = home / "simple_auth_manager_passwords.json.generated"
    if not passwords.exists():
        passwords.touch(0o600)
        passwords.write_text(json.dumps({"admin": secrets.token_hex(12)}))
    return str(json.loads(passwords.read_text())["admin"])


def _environment(
    location: Path, configs: dict[str, Config], home: Path, port: int, schedule: bool
) -> dict[str, str]:
    # The shell's settings may be those of a production Airflow, database and all.
    inherited = {name: v for name, v in os.environ.items() if not name.startswith("AIRFLOW")}
    connections = {
        f"AIRFLOW_CONN_{spark.connection.upper()}": json.dumps(
            {"conn_type": "spark", "host": spark.master}
        )
        for spark in (config.spark for config in configs.values())
    }
    return {
        **inherited,
        **connections,
        VARIABLE: str(location),
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__API__HOST": HOST,
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": f"http://{HOST}:{port}",
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__PARALLELISM": "2",  # a task uses every core, and gigabytes of memory
        "AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE": str(schedule),
    }


def _is_healthy(component: str, port: int) -> bool:
    connection = HTTPConnection(HOST, port, timeout=5)  # unlike urlopen, never through a proxy
    try:
        connection.request("GET", "/api/v2/monitor/health")
        return bool(json.load(connection.getresponse())[component]["status"] == "healthy")
    except (OSError, HTTPException, ValueError):
        return False
    finally:
        connection.close()


def _welcome(
    dag_id: str, home: Path, port: int, password: str, date: dt.date | None, schedule: bool
) -> str:
    airflow = shlex.quote(str(Path(sys.executable).with_name("airflow")))
    started = f"A run of {date} has started. " if date else ""
    scheduled = "on, so the latest finished day runs too" if schedule else "off"
    return f"""
Airflow is at http://{HOST}:{port}/dags/{dag_id}
Log in as admin with the password {password}

{started}The schedule is {scheduled}.
To run another day, press Trigger and fill in `date`. For several days:
  AIRFLOW_HOME={shlex.quote(str(home))} {airflow} backfill create \\
    --dag-id {dag_id} --from-date DAY --to-date DAY --max-active-runs 2
Ctrl-C stops Airflow."""
