"""Published versions. A version exists from the moment that its manifest, written last, does."""

import datetime as dt
from collections.abc import Iterator

from eges.core import storage
from eges.core.errors import EgesError
from eges.core.warehouse import Warehouse, unique_name

MANIFEST = "manifest.json"


def new_version(date: dt.date) -> str:
    """A version's name. Names sort by day and then by time of publishing."""
    return f"{date}_{unique_name()}"


def list_versions(warehouse: Warehouse, until: dt.date | None = None) -> Iterator[str]:
    """The whole versions up to a day, the newest first."""
    for name in reversed(storage.list_names(warehouse.locate("versions"))):
        in_time = until is None or name[:10] <= until.isoformat()
        if in_time and storage.exists(warehouse.locate("versions", name, MANIFEST)):
            yield name


def find_version(warehouse: Warehouse, date: dt.date | None = None) -> str:
    """The newest whole version of a day; by default, of the latest day."""
    name = next(list_versions(warehouse, date), None)
    if name and (date is None or name.startswith(f"{date}_")):
        return name
    raise EgesError(
        f"{warehouse.root} has no published version{f' for {date}' if date else ''}. "
        "Check the path, or publish one with `eges run`."
    )
