"""Stage: copies a run's tables into a new version, which its manifest then makes visible."""

import datetime as dt
import time
from importlib.metadata import version as package_version
from typing import Any

from eges.core import storage
from eges.core.versions import MANIFEST, new_version
from eges.core.warehouse import FORMAT_VERSION
from eges.jobs.job import Figures, Job

# table -> the stage that made it
TABLES = {
    "items": "neighbors",
    "neighbors": "neighbors",
    "signals": "neighbors",
    "projection": "neighbors",
    "side": "train",
    "values": "train",
    "context": "train",
    "weights": "train",
}


def run(job: Job) -> Figures:
    started = time.perf_counter()
    version = new_version(job.window.last)
    folder = job.warehouse.locate("versions", version)
    for table, stage in TABLES.items():
        storage.copy_table(job.input(stage, table), f"{folder}/{table}")

    # Each stage's own record of its settings, in case the config changed during the run.
    settings: dict[str, Any] = {}
    for commit in job.upstream.values():
        for section, values in commit.settings.items():
            settings[section] = values and settings.get(section, {}) | values
    stages = {name: {"seconds": c.seconds} | c.figures for name, c in job.upstream.items()}
    manifest = {
        "format_version": FORMAT_VERSION,
        "eges_version": package_version("eges"),
        "version": version,
        "date": job.window.last.isoformat(),
        "published_at": dt.datetime.now(dt.UTC).isoformat(timespec="seconds"),
        "settings": settings,
        "stages": stages | {"publish": {"seconds": round(time.perf_counter() - started, 3)}},
        "work": {name: commit.folder for name, commit in job.upstream.items()},
    }
    storage.write_json(f"{folder}/{MANIFEST}", manifest)
    return {"version": version}
