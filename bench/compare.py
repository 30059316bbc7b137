#!/usr/bin/env python3
"""Measure an installed MPI beside MPICH, Open MPI and Intel MPI, in one interleaved run.

The peers are their makers' PyPI wheels, installed on first use under $MPI_PEERS (default
~/.cache/mpi-peers). Each gets the best launch flags found for it; the MPI under test gets only `-n`.

Speed figures are microseconds per operation: medians of runs that saw the cores equally far apart
(`line`, the cost of moving one cache line). The footprint figures that follow them do not count
towards --worst and --mean. Less is better throughout, so a ratio below 1 beats every peer.
"""

import argparse
import math
import statistics
import subprocess
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path

from mpis import Mpi, both_abis, ours, peers
from sampling import FAILED, TIME_LIMIT_S, Case, Sample, measure

STARTUPS = [Case("startup-2", "gauge", 2), Case("startup-32", "gauge", 32)]
FILES = [Case(f"file-{way}-{view}", "files", 2) for view in ("cube", "columns") for way in ("write", "read")]
FOOTPRINTS = [
    Case("unexpected-8B", "footprint", 2, "bytes each"),
    Case("resident", "footprint", 2, "MiB"),
    Case("idle", "footprint", 2, "% of a core"),
    Case("startup-256", "gauge", 256),
]


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", default=["*"], help="case names or patterns (default: all)")
    parser.add_argument("--prefix", type=Path, help="where the MPI under test has bin/mpicc and bin/mpiexec")
    parser.add_argument(
        "--tcp",
        action="store_true",
        help="TCP over loopback; point-to-point cases only, as Intel's collectives stay in memory",
    )
    parser.add_argument(
        "--drop-in",
        action="store_true",
        help="compare MPICH's ABI with the standard one, instead of the peers",
    )
    parser.add_argument("--rounds", type=int, default=3, help="runs behind each median")
    parser.add_argument("--worst", type=float, default=math.inf, help="fail if any speed ratio is above this")
    parser.add_argument(
        "--mean", type=float, default=math.inf, help="fail if their geometric mean is above this"
    )
    return parser


def build(mpi: Mpi, programs: Path) -> None:
    (programs / mpi.name).mkdir()
    for program in ("gauge", "files", "footprint"):
        source = Path(__file__).with_name(f"{program}.c")
        subprocess.run([*mpi.compiler, "-O2", source, "-o", programs / mpi.name / program], check=True)


def speed_cases(gauge: Path) -> list[Case]:
    listing = subprocess.check_output([gauge, "--list"], text=True).splitlines()
    return [Case(name, "gauge", int(ranks)) for name, ranks in map(str.split, listing)] + FILES + STARTUPS


def median(samples: list[Sample]) -> float:
    return statistics.median(sample.figure for sample in samples)


def cell(samples: list[Sample]) -> str:
    if median(samples) != FAILED:
        return f"{median(samples):.3f}"
    return "timed out" if any(sample.timed_out for sample in samples) else "failed"


def ratio(own: list[Sample], others: list[list[Sample]]) -> float:
    """Our figure over the best peer's. One failed run of ours, or no peer to compare with, is a failure."""
    best = min(map(median, others))
    failed = any(sample.figure == FAILED for sample in own) or best in (0, FAILED)
    return FAILED if failed else median(own) / best


def table(title: str, cases: list[Case], mpis: list[Mpi], programs: Path, rounds: int) -> dict[str, float]:
    """Prints a row for each case, and returns the ratios of the MPI under test, if there is one."""
    ratios = {}
    compared = mpis[-1].name == "ours"
    if cases:
        print(
            f"{title:28}{'line':>7}" + "".join(f"{mpi.name:>14}" for mpi in mpis) + "  ours/best" * compared
        )
    for case in cases:
        samples = measure(mpis, programs, case, rounds)
        line = statistics.median(sample.line_before for own in samples for sample in own)
        label = f"{case.name} ({case.unit})" if case in FOOTPRINTS else case.name
        row = f"{label:28}{f'{line:.3f}' if line else '':>7}" + "".join(f"{cell(own):>14}" for own in samples)
        if compared:
            ratios[case.name] = ratio(samples[-1], samples[:-1])
            row += f"{'none':>11}" if ratios[case.name] == FAILED else f"{ratios[case.name]:11.3f}"
        print(row, flush=True)
        if any(sample.timed_out for own in samples for sample in own):
            print(f"  a run is ended after {TIME_LIMIT_S} s")
    return ratios


def main() -> int:
    parser = command_line()
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error(f"--rounds is {args.rounds}, but must be at least 1")
    if args.prefix and not (args.prefix / "bin/mpicc").exists():
        parser.error(f"{args.prefix} has no bin/mpicc")
    if args.drop_in and not args.prefix:
        parser.error("--drop-in needs --prefix")
    if args.drop_in:
        mpis = both_abis(args.prefix.resolve(), args.tcp)
    else:
        mpis = peers(args.tcp) + ([ours(args.prefix.resolve(), args.tcp)] if args.prefix else [])

    with tempfile.TemporaryDirectory() as scratch:
        programs = Path(scratch)
        for mpi in mpis:
            build(mpi, programs)
        known = speed_cases(programs / mpis[0].name / "gauge") + FOOTPRINTS
        for pattern in args.cases:
            if not any(fnmatch(case.name, pattern) for case in known):
                parser.error(
                    f"no case matches {pattern}; choose from {', '.join(case.name for case in known)}"
                )
        chosen = [case for case in known if any(fnmatch(case.name, pattern) for pattern in args.cases)]
        ratios = table("speed (us)", [c for c in chosen if c not in FOOTPRINTS], mpis, programs, args.rounds)
        table("footprint", [c for c in chosen if c in FOOTPRINTS], mpis, programs, args.rounds)

    if not ratios:
        return 0
    mean = statistics.geometric_mean(ratios.values())
    name, worst = max(ratios.items(), key=lambda item: item[1])
    print(f"ours/best over {len(ratios)} speed cases: geometric mean {mean:.2f}, worst {worst:.2f} ({name})")
    return int(mean > args.mean or worst > args.worst or worst == FAILED)


if __name__ == "__main__":
    sys.exit(main())
