#!/usr/bin/env python3
"""Run the portable tests of MPICH's test suite on an installed MPI with the standard ABI.

The suite comes from Debian's source package and is built once, against MPICH's own standard-ABI
header and library, under $MPI_PEERS (default ~/.cache/mpi-peers). The binaries then run unchanged
on PREFIX/lib/libmpi_abi.so.1. Entries that the suite marks as non-portable, expected to fail or
memory-hungry are left out, as are those that do not compile against the standard ABI and those
listed in set-aside.txt. The Fortran areas (f77, f90, f08) are compiled by PREFIX/bin/mpifort instead,
and there a program that does not compile fails.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import check_errors
import fortran
import suite
from arguments import positive, runner_parser
from suite import Entry

AREAS = [*suite.AREAS, *fortran.AREAS]
SET_ASIDE = Path(__file__).with_name("set-aside.txt")
SAMPLE = Path(__file__).with_name("sample.txt")
FILES_IN_USE = threading.Lock()  # the I/O programs share the names of their files


class Result(NamedTuple):
    """How one entry went."""

    entry: Entry
    passed: bool
    seconds: float


def command_line() -> argparse.Namespace:
    parser = runner_parser(__doc__, "the entry")
    parser.add_argument("areas", nargs="*", default=AREAS, help=f"of: {' '.join(AREAS)} (default: all)")
    parser.add_argument("--jobs", type=positive, default=1, help="entries to run at once")
    parser.add_argument("--seconds", type=positive, default=120, help="time limit for one entry")
    parser.add_argument("--sample", action="store_true", help=f"run only the entries in {SAMPLE.name}")
    args = parser.parse_args()
    if unknown := [area for area in args.areas if area not in AREAS]:
        parser.error(f"no area {unknown[0]}; choose from {' '.join(AREAS)}")
    if not (args.prefix / "lib/libmpi_abi.so.1").exists():
        parser.error(f"{args.prefix} has no lib/libmpi_abi.so.1")
    return args


def set_aside() -> dict[str, str]:
    """The reason for each pattern."""
    reasons = {}
    for number, line in enumerate(SET_ASIDE.read_text(encoding="utf-8-sig").splitlines(), 1):
        pattern, _, reason = map(str.strip, line.partition("#"))
        if pattern and not reason:
            sys.exit(f"{SET_ASIDE}:{number}: {pattern} needs a reason, after a #")
        if pattern:
            reasons[pattern] = reason
    return reasons


def entries(area: str) -> list[Entry]:
    return fortran.entries(area) if area in fortran.AREAS else suite.entries(area)


def sample(areas: list[str]) -> list[Entry]:
    lines = (line.partition("#")[0] for line in SAMPLE.read_text(encoding="utf-8-sig").splitlines())
    listed = [entry for entry in map(Entry.from_text, filter(str.strip, lines)) if entry.area in areas]
    if missing := set(areas) - {entry.area for entry in listed}:
        sys.exit(f"{SAMPLE} has no entry of {min(missing)}")
    suite.build([entry for entry in listed if entry.area in suite.AREAS])
    return listed


def choose(candidates: list[Entry], only: re.Pattern[str]) -> list[Entry]:
    reasons = set_aside()
    chosen = []
    for entry in (entry for entry in candidates if only.search(str(entry))):
        if reason := next(
            (why for pattern, why in reasons.items() if fnmatchcase(str(entry), pattern)), None
        ):
            print(f"SET ASIDE {entry}: {reason}")
        else:
            chosen.append(entry)
    return sorted(chosen, key=lambda entry: zlib.crc32(str(entry).encode()))


def run(entry: Entry, prefix: Path, options: list[str], seconds: int, report: Path | None = None) -> Result:
    is_fortran = entry.area in fortran.AREAS
    if is_fortran and (complaint := fortran.build(entry, prefix)):
        print(f"FAIL {entry}: does not compile: {complaint.strip()[:600]!r}\n", end="", flush=True)
        return Result(entry, passed=False, seconds=0)
    # With no room in the universe, the spawn tests would pass without spawning.
    launcher = [f"{prefix}/bin/mpiexec", *options, "-usize", "1024", "-n", entry.ranks]
    job = [*launcher, f"./{entry.program.name}", *entry.arguments]
    # The spawn tests name their children with no path.
    env = os.environ | {"LD_LIBRARY_PATH": f"{prefix}/lib", "PATH": f"{os.environ['PATH']}:."}
    with FILES_IN_USE if "io" in entry.program.parts else nullcontext():
        start = time.monotonic()
        done = subprocess.run(
            ["timeout", "-k2", str(seconds), *job],
            cwd=(fortran.BUILD if is_fortran else suite.BUILD) / entry.program.parent,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    errors = check_errors.errors(report) if report else []
    # An error of the check makes the status 1.
    passed = done.returncode in (0, bool(errors)) and "no errors" in done.stdout.lower()
    if not passed:
        output = (done.stdout + done.stderr).strip()[:300]
        print(f"FAIL {entry}: exit {done.returncode} {output!r}\n", end="", flush=True)
    are_explained = check_errors.show(str(entry), errors, str(entry.program))
    return Result(entry, passed and are_explained, time.monotonic() - start)


def run_as_asked(entry: Entry, args: argparse.Namespace) -> Result:
    if not args.check:
        return run(entry, args.prefix, args.launch, args.seconds)
    with tempfile.NamedTemporaryFile() as file:
        report = Path(file.name)
        return run(entry, args.prefix, [*args.launch, *check_errors.options(report)], args.seconds, report)


def summarise(results: list[Result]) -> None:
    for area in AREAS:
        if own := [result for result in results if result.entry.area == area]:
            seconds = sum(result.seconds for result in own)
            print(f"{area}: {sum(result.passed for result in own)} of {len(own)} in {seconds:.0f} s")
    passed = sum(result.passed for result in results)
    print(f"{passed} passed, {len(results) - passed} failed")


def main() -> int:
    args = command_line()
    candidates = sample(args.areas) if args.sample else [it for area in args.areas for it in entries(area)]
    chosen = choose(candidates, args.only)
    with ThreadPoolExecutor(args.jobs) as pool:
        results = list(pool.map(lambda entry: run_as_asked(entry, args), chosen))
    summarise(results)
    return int(not results or not all(result.passed for result in results))


if __name__ == "__main__":
    sys.exit(main())
