"""Finds the input files that a config names."""

import datetime as dt
import re
from fnmatch import fnmatchcase
from itertools import takewhile

from eges.core import storage
from eges.core.config import Config
from eges.core.errors import EgesError
from eges.core.storage import File
from eges.core.window import Window, today

_DATE = "{date}"
_ISO_DATE = "[0-9]" * 4 + "-[0-9][0-9]" * 2


def catalog_files(config: Config) -> list[File]:
    if not config.catalog:
        return []
    path = config.catalog.path
    return _require(_find(path, config), "catalog.path", path)


def event_files(config: Config, date: dt.date | None) -> list[File]:
    """With a `{date}` pattern, only the files of the window that ends on `date`."""
    path = config.events.path
    files = _find(path.replace(_DATE, _ISO_DATE), config)
    if len(files) > 1:  # a folder may hold the catalogue too
        files = sorted(set(files) - set(catalog_files(config)))
    if _DATE in path:
        first = Window.ending(date, config).first_read if date else dt.date.min
        last = date or today(config)
        files = [file for file in files if str(first) <= _day_named(file, path) <= str(last)]
        path += f" up to {last}"
    return _require(files, "events.path", path)


def _require(files: list[File], setting: str, path: str) -> list[File]:
    if not files:
        raise EgesError(
            f"{setting}: there is no file with data at {path}. "
            "Check the path; a relative one starts at the config's folder."
        )
    return files


def _find(pattern: str, config: Config) -> list[File]:
    """The data files at or below each match of a glob."""
    warehouse = config.run.warehouse
    work_areas = tuple(f"{warehouse}/{area}/" for area in ("work", "runs", "versions"))
    return [
        file
        for match in _expand(pattern)
        for file in storage.list_files(match)
        if file.size
        # Names that start with _ or . are markers, checksums and unfinished uploads.
        and not re.search(r"/[_.]|\.toml$", file.location.removeprefix(match))
        and not file.location.startswith(work_areas)
    ]


def _expand(pattern: str) -> list[str]:
    """The locations that match a glob. A name that exists is never read as a pattern."""
    if storage.exists(pattern):
        return [pattern]
    parts = pattern.split("/")
    fixed = len(list(takewhile(lambda part: not re.search(r"[*?\[]", part), parts)))
    if fixed == len(parts):
        return []
    matches = ["/".join(parts[:fixed])]
    for part in parts[fixed:]:
        matches = [
            f"{folder}/{name}"
            for folder in matches
            for name in storage.list_names(folder)
            if name == part or (fnmatchcase(name, part) and not name.startswith(("_", ".")))
        ]
    return matches


def _day_named(file: File, pattern: str) -> str:
    depth = pattern[: pattern.index(_DATE)].count("/")
    days: list[str] = re.findall(_ISO_DATE, file.location.split("/")[depth])
    return days[0]
