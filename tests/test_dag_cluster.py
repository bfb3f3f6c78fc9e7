"""The probe of the executors, on a real standalone master and worker."""

import json
import os
import subprocess
import sys

import pytest

from support import BIN, free_port

# On Linux this path names another folder in each process, as a local disk does on each machine.
UNSHARED = "/proc/self/cwd/warehouse"
DRIVER = """
import json, sys
from pyspark.sql import SparkSession
from eges.core.config_file import load_config
from eges.core.errors import EgesError
from eges.jobs.executors import require_shared_storage

def fault(warehouse):
    try:
        require_shared_storage(spark, load_config("eges.toml", warehouse=warehouse))
    except EgesError as error:
        return str(error)

spark = SparkSession.builder.master(sys.argv[1]).config("spark.ui.enabled", False).getOrCreate()
print(json.dumps([fault(warehouse) for warehouse in sys.argv[2:]]))
"""


@pytest.fixture
def environment(tmp_path_factory):
    return {k: v for k, v in os.environ.items() if not k.startswith("PYSPARK")} | {
        "PYSPARK_DRIVER_PYTHON": sys.executable,
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        "SPARK_WORKER_DIR": str(tmp_path_factory.mktemp("worker")),
    }


@pytest.fixture
def master(environment):
    port = free_port()
    address = f"spark://127.0.0.1:{port}"
    roles = (["master.Master", "--port", str(port)], ["worker.Worker", "--cores", "1", address])
    common = ["--host", "127.0.0.1", "--webui-port", "0"]
    daemons = [
        subprocess.Popen(
            [BIN / "spark-class", f"org.apache.spark.deploy.{role}", *common, *options],
            env=environment,
        )
        for role, *options in roles
    ]
    yield address
    for daemon in reversed(daemons):
        daemon.terminate()
        daemon.wait()


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_warehouse_that_the_executors_cannot_see_is_refused(master, environment, project):
    printed = subprocess.check_output(
        [sys.executable, "-c", DRIVER, master, "warehouse", UNSHARED],
        env=environment,
        cwd=project.folder,
        text=True,
        timeout=600,
    )
    shared, unshared = json.loads(printed.splitlines()[-1])
    assert shared is None
    assert f"cannot see the warehouse {UNSHARED}" in unshared
    assert list((project.folder / "warehouse/_probes").iterdir()) == []
