"""The names of what the warehouse holds."""

import datetime as dt
import hashlib
import json
import uuid
from typing import Any

FORMAT_VERSION = 1
_STAMP = "%Y%m%dT%H%M%S%f"


def fingerprint(*parts: Any) -> str:
    text = json.dumps([FORMAT_VERSION, *parts], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def unique_name() -> str:
    """A name that no other process picks, and that sorts by time."""
    return f"{dt.datetime.now(dt.UTC):{_STAMP}}-{uuid.uuid4().hex[:6]}"


def dated_name(date: dt.date) -> str:
    """For a version, a report or a log. Such names sort by day and then by time."""
    return f"{date}_{unique_name()}"


def time_of(dated: str) -> dt.datetime | None:
    """When a dated name was made. None for any other name."""
    try:
        return dt.datetime.strptime(dated[11:32], _STAMP).replace(tzinfo=dt.UTC)
    except ValueError:
        return None
