#!/usr/bin/env python3
"""Measure an installed MPI beside MPICH, Open MPI and Intel MPI, in one interleaved run.

The peers are their makers' PyPI wheels, installed on first use under $MPI_PEERS (default
~/.cache/mpi-peers). Each gets the best launch flags found for it; the MPI under test gets only `-n`.

Speed figures are microseconds per operation: medians of runs that saw the cores equally far apart
(`Line`, the cost of moving one cache line). Only the first table counts towards --worst and
--mean. After it come other patterns of use, datatypes beside packing by hand on the MPI under test
alone, and footprints. Less is better throughout, so a ratio below 1 beats every peer.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

from mpis import Mpi, both_abis, ours, peers
from options import Options, choose
from sampling import Case, contrast, listed, measure
from table import cell, print_head, print_row, ratio, summarize, table

STARTUPS = [Case("startup-2", "gauge", 2), Case("startup-32", "gauge", 32)]
FILES = [Case(f"file-{way}-{view}", "files", 2) for view in ("cube", "columns") for way in ("write", "read")]
FOOTPRINTS = [
    Case("unexpected-8B", "footprint", 2, "bytes each"),
    Case("resident", "footprint", 2, "MiB"),
    Case("idle", "footprint", 2, "% of a core"),
    Case("startup-256", "gauge", 256),
]
BY_HAND = "-by-hand"


def command_line() -> Options:
    parser = Options(__doc__, needs_prefix=False)
    parser.add_cases()
    parser.add_peers()
    parser.add_rounds()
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
    parser.add_limits()
    return parser


def packing_table(cases: list[Case], mpi: Mpi, programs: Path, rounds: int) -> None:
    if cases:
        print_head("Packing (µs)", ["By hand", "Datatype", "Ratio"])
    for case in cases:
        by_hand, typed = contrast(mpi, programs, [case._replace(name=case.name + BY_HAND), case], rounds)
        print_row(f"`{case.name}`", [cell(by_hand), cell(typed), f"{ratio(typed, [by_hand]):.2f}"])


def main() -> int:
    parser = command_line()
    args = parser.parse_args()
    if args.drop_in and not args.prefix:
        parser.error("--drop-in needs --prefix")
    if args.drop_in:
        mpis = both_abis(args.prefix, args.tcp)
    else:
        mpis = peers(args.peers, args.tcp) + ([ours(args.prefix, args.tcp)] if args.prefix else [])

    with tempfile.TemporaryDirectory() as scratch:
        programs = Path(scratch)
        last = mpis[-1]
        speed = listed(last.build("gauge", programs)) + FILES + STARTUPS
        patterns = listed(last.build("patterns", programs))
        packing = [c for c in listed(last.build("packing", programs, "-O3")) if BY_HAND not in c.name]
        chosen = choose(speed + patterns + packing + FOOTPRINTS, args.cases)
        for program in {case.program for case in chosen if case not in packing}:
            for mpi in mpis:
                mpi.build(program, programs)
        on_all = partial(measure, mpis, programs, rounds=args.rounds)
        ratios = table("Speed (µs)", [c for c in chosen if c in speed], mpis, on_all)
        is_within = summarize(ratios, args.mean, args.worst)
        table("Other patterns (µs)", [c for c in chosen if c in patterns], mpis, on_all)
        if args.prefix:
            packing_table([c for c in chosen if c in packing], last, programs, args.rounds)
        table("Footprint (µs)", [c for c in chosen if c in FOOTPRINTS], mpis, on_all)

    return int(not is_within)


if __name__ == "__main__":
    sys.exit(main())
