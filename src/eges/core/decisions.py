"""What an operator can decide about versions. Each returns the version that is then current."""

from eges.core.errors import EgesError
from eges.core.versions import Status, Version, decide, find_version, list_versions, version_named
from eges.core.warehouse import Warehouse


def roll_back(warehouse: Warehouse, to: str | None = None) -> str | None:
    """Withdraws the current version, or all that are newer than `to`."""
    require_versions(warehouse)
    with warehouse.lock():
        accepted = [v for v in list_versions(warehouse) if v.status == "accepted"]
        if to is None:
            # From what readers see, so that a retry goes no further, and past reruns' copies.
            current = version_named(warehouse, find_version(warehouse))
            earlier = (
                v for v in accepted if v.name < current.name and _lists(v) != _lists(current)
            )
        else:
            earlier = (version for version in accepted if version.name.startswith(to))
        target = next(earlier, None)
        if target is None:
            wanted = f"accepted version {to!r}" if to else "earlier version"
            raise EgesError(
                f"{warehouse.root} has no {wanted} to go back to. "
                "`eges versions` lists them, and `eges promote` accepts one."
            )
        return decide(warehouse, {v.name: "rolled back" for v in accepted if v.name > target.name})


def promote(warehouse: Warehouse, name: str | None = None) -> tuple[str, str | None]:
    """Accepts a version, by default the newest. Also returns its whole name.

    It replaces the other versions of its day, but not those of later days. The versions that were
    held in its space are accepted with it, up to its own day.
    """
    require_versions(warehouse)
    with warehouse.lock():
        versions = list_versions(warehouse)
        chosen = version_named(warehouse, name) if name else versions[0]
        changes: dict[str, Status] = {chosen.name: "accepted"}
        for other in versions:
            if other.name > chosen.name and other.date == chosen.date:
                changes |= {other.name: "rolled back"} if other.status == "accepted" else {}
            elif (
                other.name < chosen.name and other.status == "held" and other.space == chosen.space
            ):
                changes[other.name] = "accepted"
        return chosen.name, decide(warehouse, changes)


def _lists(version: Version) -> str:
    return str(version.manifest["work"]["neighbors"])


def require_versions(warehouse: Warehouse) -> list[Version]:
    if not (versions := list_versions(warehouse)):
        raise EgesError(f"{warehouse.root} has no version. Check the path, or use `eges run`.")
    return versions
