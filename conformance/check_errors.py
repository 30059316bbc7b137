"""Running a suite under `mpiexec --check`, and holding its errors against those that findings.md explains."""

import json
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import NamedTuple

TABLE = Path(__file__).with_name("findings.md")


class Explanation(NamedTuple):
    """A row of the table."""

    programs: list[str]
    kinds: list[str]
    reason: str


class Error(NamedTuple):
    """An error that the check has raised."""

    kind: str
    text: str
    places: list[str]
    """The stems of the source files that it names, and the functions where there is no source."""


def options(report: Path) -> list[str]:
    """For mpiexec."""
    return ["--check", "--report", str(report)]


def errors(report: Path) -> list[Error]:
    """Those in the report of a job that has had these options."""
    found = []
    for finding in json.loads(report.read_text() or "{}").get("check", {}).get("findings", []):
        if finding["severity"] == "error":
            lines, places = [finding["summary"]], []
            for side in finding["sides"]:
                place = side["place"]
                file = Path(place["file"] or place["module"])
                at = f"{file.name}:{place['line']}" if place["line"] else place["function"] or file.name
                lines.append(f"rank {side['rank']}, {side['call']} at {at}: {side['detail']}")
                places.append(file.stem if place["line"] else at)
            found.append(Error(finding["kind"], "\n    ".join(lines), places))
    return found


@cache
def explanations() -> list[Explanation]:
    rows = (line.split("|")[1:4] for line in TABLE.read_text().splitlines() if line.startswith("| `"))
    quoted = re.compile(r"`([^`]+)`").findall
    return [Explanation(quoted(programs), quoted(kinds), reason.strip()) for programs, kinds, reason in rows]


def reason(kind: str, names: list[str]) -> str | None:
    for row in explanations():
        if kind in row.kinds and any(fnmatchcase(name, it) for name in names for it in row.programs):
            return row.reason
    return None


def show(job: str, found: Iterable[Error], program: str | None = None) -> bool:
    """Prints each error, and tells whether the table explains all, by their program or else their places."""
    lines: dict[str, None] = {}
    are_explained = True
    for error in found:
        if why := reason(error.kind, [program] if program else error.places):
            where = job if program else f"{job}, {error.places[0]}"
            lines[f"REAL {where} [{error.kind}]: {why}\n"] = None
        else:
            lines[f"UNEXPLAINED {job} [{error.kind}]: {error.text}\n"] = None
            are_explained = False
    print("".join(lines), end="", flush=True)
    return are_explained
