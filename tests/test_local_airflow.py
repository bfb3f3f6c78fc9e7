"""`eges airflow`, started and stopped as a user would."""

import json
import os
import re
import socket
import subprocess
from http.client import HTTPConnection

import psutil

from support import BIN, EVENTS, command, free_port


def ask(port, path, body=None, token=""):
    connection = HTTPConnection("127.0.0.1", port)
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}"}
    connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
    return json.load(connection.getresponse())


def test_airflow_serves_on_loopback_with_the_printed_login_and_stops_whole(project):
    project.write("bad.toml", "[")
    port = free_port()
    arguments = ["airflow", project.folder, "--port", str(port), "--no-schedule"]
    other = project.folder / "other.db"
    environment = os.environ | {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{other}"}
    with subprocess.Popen(
        [BIN / "eges", *arguments], stdout=subprocess.PIPE, text=True, env=environment
    ) as eges:
        try:
            password = next(filter(None, (re.search(r"password (\w+)", x) for x in eges.stdout)))[1]
            login = ask(port, "/auth/token", {"username": "admin", "password": password})
            dags = ask(port, "/api/v2/dags", token=login["access_token"])["dags"]
            children = psutil.Process(eges.pid).children(recursive=True)
            sockets = [s for s in psutil.net_connections() if s.pid in {c.pid for c in children}]
            second = command("airflow", project.folder, "--port", str(free_port()))
        finally:
            eges.terminate()
            eges.communicate()

    assert {dag["dag_id"]: dag["is_paused"] for dag in dags} == {
        "eges": False,
        "eges_bad.broken": False,
    }
    assert {s.laddr for s in sockets if s.status == "LISTEN"} == {("127.0.0.1", port)}
    assert "already runs" in second.stderr
    assert eges.returncode == 0
    assert [c for c in children if c.is_running() and c.status() != psutil.STATUS_ZOMBIE] == []
    assert (project.folder / ".airflow").stat().st_mode & 0o077 == 0
    assert not other.exists()


def test_a_busy_port_a_foreign_home_and_a_broken_config_are_refused(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert "another with --port" in command("airflow", project.config, "--port", port).stderr
    refused = command("airflow", project.config, "--port", port, "--home", project.folder)
    assert "holds other files" in refused.stderr
    project.write("eges.toml", f"{EVENTS}[airflow]\nretry = 1")
    assert "did you mean airflow.retries" in command("airflow", project.folder).stderr
