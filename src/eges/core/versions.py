"""Published versions. A version exists from the moment that its manifest, written last, does."""

import datetime as dt

from eges.core import storage
from eges.core.errors import EgesError
from eges.core.warehouse import Warehouse, unique_name

MANIFEST = "manifest.json"


def new_version(date: dt.date) -> str:
    """A version's name. Names sort by day and then by time of publishing."""
    return f"{date}_{unique_name()}"


def find_version(warehouse: Warehouse, date: dt.date | None = None) -> str:
    """The newest whole version of a day; by default, of the latest day."""
    for name in reversed(storage.list_names(warehouse.locate("versions"))):
        wanted = date is None or name.startswith(f"{date}_")
        if wanted and storage.exists(warehouse.locate("versions", name, MANIFEST)):
            return name
    raise EgesError(
        f"{warehouse.root} has no published version{f' for {date}' if date else ''}. "
        "Check the path, or publish one with `eges run`."
    )
