"""Fetching, building and listing the portable C tests of MPICH's test suite."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

PEERS = Path(os.environ.get("MPI_PEERS", Path.home() / ".cache/mpi-peers"))
MPICH, SUITE = PEERS / "mpich5", PEERS / "mpich-suite"
SOURCE, BUILD = SUITE / "mpich-4.0.2/test/mpi", SUITE / "build"
LOG = SUITE / "build.log"

# The entries in each area are counted, so that a broken build cannot pass as a smaller suite.
AREAS = {
    "attr": 24,
    "coll": 171,
    "comm": 45,
    "datatype": 60,
    "errhan": 5,
    "errors": 68,
    "group": 5,
    "info": 12,
    "init": 10,
    "io": 16,
    "mpi_t": 8,
    "part": 59,
    "pt2pt": 128,
    "rma": 337,
    "spawn": 30,
    "threads": 80,
    "topo": 18,
}
NOT_PORTABLE = re.compile(
    r"strict=false|xfail=|mem=|resultTest=|mpiexecarg=|MPIEXEC_ALLOW_FAULT", re.IGNORECASE
)


class Entry(NamedTuple):
    """One run of one of the suite's programs."""

    program: Path
    ranks: str
    arguments: tuple[str, ...]

    @property
    def area(self) -> str:
        return self.program.parts[0]

    @classmethod
    def parse(cls, folder: Path, words: list[str]) -> "Entry":
        """From the words of a line in a folder's list."""
        arguments = (word.removeprefix("arg=") for word in words if word.startswith("arg="))
        return cls(folder / words[0], words[1], tuple(arguments))

    @classmethod
    def from_text(cls, text: str) -> "Entry":
        """From what `str` gives."""
        program, _, ranks, *arguments = text.split()
        return cls(Path(program), ranks, tuple(arguments))

    def __str__(self) -> str:
        return " ".join([str(self.program), "-n", self.ranks, *self.arguments])


def entries(area: str) -> list[Entry]:
    """The entries of an area, which is built on first use."""
    if not (BUILD / area / "built").exists():
        make({Path(area): []})
        (BUILD / area / "built").touch()
    found = list(dict.fromkeys(listed(Path(area))))
    if len(found) != AREAS[area]:
        sys.exit(f"{area} has {len(found)} entries, not {AREAS[area]}; see {LOG}")
    return found


def configure() -> None:
    SUITE.mkdir(parents=True, exist_ok=True)
    script = Path(__file__).resolve().with_name("configure-suite")
    with LOG.open("a") as log:
        run = subprocess.run([script, sys.executable, MPICH], cwd=SUITE, stdout=log, stderr=log, check=False)
    if run.returncode != 0:
        sys.exit(f"cannot fetch and configure the suite; see {LOG}")


def make(targets: dict[Path, list[str]]) -> None:
    """Builds the named programs of each folder, or with none named all of them."""
    if not (BUILD / "Makefile").exists():
        configure()
    with LOG.open("a") as log:
        for folder, programs in {Path("util"): [], Path("dtpools"): [], **targets}.items():
            # A few programs use names that MPI-3 removed, and do not compile.
            command = ["make", "--keep-going", f"--jobs={os.cpu_count()}", f"--directory={BUILD / folder}"]
            subprocess.run([*command, *programs], stdout=log, stderr=log, check=False)


def build(chosen: list[Entry]) -> None:
    """Builds the programs of these entries alone."""
    targets: dict[Path, list[str]] = {}
    for entry in chosen:
        if not (BUILD / entry.program).exists():
            targets.setdefault(entry.program.parent, []).append(entry.program.name)
    make(targets)


def portable_lines(listing: str) -> Iterator[list[str]]:
    """The words of each line of a list that names a portable test or a folder."""
    for line in listing.splitlines():
        if (words := line.partition("#")[0].split()) and not NOT_PORTABLE.search(line):
            yield words


def listed(folder: Path) -> Iterator[Entry]:
    for name in ("testlist", "testlist.dtp"):
        listing = next(
            (root / folder / name for root in (BUILD, SOURCE) if (root / folder / name).exists()), None
        )
        for words in portable_lines(listing.read_text() if listing else ""):
            target = folder / words[0]
            if (BUILD / target).is_dir():
                yield from listed(target)
            elif (BUILD / target).exists():
                yield Entry.parse(folder, words)
