"""The warehouse's working area: attempts, the markers that commit them, and runs.

A stage writes into a folder of its own attempt and commits by writing a marker last. Nothing is
ever renamed into place or overwritten, so a crash leaves only an uncommitted folder behind.
"""

import datetime as dt
import hashlib
import json
import uuid
from typing import Any

from pydantic import BaseModel

from eges.core import storage
from eges.core.errors import EgesError

FORMAT_VERSION = 1
MARKER = "_commit.json"


class Commit(BaseModel):
    """The marker of one finished attempt at a stage."""

    format_version: int = FORMAT_VERSION
    folder: str  # relative to the warehouse, which can therefore be moved
    parent: str | None  # the folder of the previous stage's attempt
    date: dt.date
    seconds: float
    settings: dict[str, Any]
    figures: dict[str, Any]


def fingerprint(*parts: Any) -> str:
    text = json.dumps([FORMAT_VERSION, *parts], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def unique_name() -> str:
    """A name that no other process picks, and that sorts by time."""
    return f"{dt.datetime.now(dt.UTC):%Y%m%dT%H%M%S%f}-{uuid.uuid4().hex[:6]}"


class Warehouse:
    def __init__(self, root: str) -> None:
        self.root = root

    def locate(self, *parts: str) -> str:
        return "/".join([self.root, *parts])

    def new_attempt(self, stage: str, key: str) -> str:
        return f"work/{stage}/{key}/{unique_name()}"

    def find_commit(self, stage: str, key: str) -> Commit | None:
        """The first finished attempt with this fingerprint."""
        attempts = self.locate("work", stage, key)
        markers = (f"{attempts}/{name}/{MARKER}" for name in storage.list_names(attempts))
        return next((_read(marker) for marker in markers if storage.exists(marker)), None)

    def commit(self, commit: Commit) -> None:
        storage.write_json(self.locate(commit.folder, MARKER), commit.model_dump(mode="json"))

    def record(self, run: str, stage: str, commit: Commit) -> None:
        """Notes which attempt a run uses, so that its later stages read just that one."""
        storage.write_json(self._record(run, stage), commit.model_dump(mode="json"))

    def recorded(self, run: str, stage: str) -> Commit:
        if not storage.exists(self._record(run, stage)):
            raise EgesError(
                f"{self.root} has no output of {stage} for this run. Run {stage} first, and check "
                "that every task sees the same warehouse."
            )
        return _read(self._record(run, stage))

    def _record(self, run: str, stage: str) -> str:
        # Hashed, because a scheduler's run names are free text.
        return self.locate("runs", fingerprint(run), f"{stage}.json")


def _read(marker: str) -> Commit:
    return Commit.model_validate(storage.read_json(marker))
