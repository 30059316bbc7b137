#!/usr/bin/env python3
"""Measure the same calls through each interface, at odd lengths and on buffers that straddle cache lines.

C and mpi4py are timed beside the peers. The last table has the time through each of Tutti's other interfaces
over that through C and the standard ABI. rust.rs does the same for the Rust crate.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mpis import SOURCES, Mpi, drop_in, installed, ours, peers
from options import Options, choose
from sampling import FAILED, Case, Probe, Sample, interleave, run_job, sample_of
from table import cell, print_head, print_row, ratio, table

CALLS = "languages/calls"
CASES = [
    Case(f"{call}-{n}", call, 2, arguments=(n,))
    for call in ("sendrecv", "allreduce")
    for n in (1, 1001, 100003)
]
FORTRAN = {"mpif.h": [], "use mpi": ["-DMODULE=mpi"], "mpi_f08": ["-DMODULE=mpi_f08"]}


class Program(NamedTuple):
    """One of the three programs, and the MPI that runs it."""

    mpi: Mpi
    command: Sequence[str | Path]

    def run(self, case: Case, probe: Probe) -> Sample:
        job = partial(run_job, self.mpi, case, [*self.command, case.program, *map(str, case.arguments)])
        return probe.around(lambda: sample_of(job())) if case.ranks == 2 else sample_of(job())


def in_c(mpi: Mpi, built_for: Mpi | None = None) -> Program:
    return Program(mpi, [(built_for or mpi).build(CALLS, Path.cwd())])


def in_fortran(prefix: Path, flags: list[str]) -> Program:
    built = Path.cwd() / f"fortran{''.join(flags)}"
    subprocess.run([prefix / "bin/mpifort", "-O2", *flags, SOURCES / f"{CALLS}.F90", "-o", built], check=True)
    return Program(ours(prefix, tcp=False), [built])


def in_python(mpi: Mpi, python: str) -> Program:
    return Program(mpi, [python, SOURCES / f"{CALLS}.py"])


def main() -> int:
    parser = Options(__doc__)
    parser.add_cases()
    parser.add_peers()
    parser.add_ranks(default="2")
    parser.add_rounds()
    parser.add_argument(
        "--python", type=os.path.abspath, help="the path of a Python with mpi4py's wheel (default: no mpi4py)"
    )
    args = parser.parse_args()
    cases, tutti, as_theirs = choose(CASES, args.cases), ours(args.prefix, False), drop_in(args.prefix, False)
    others, ratios = peers(args.peers, tcp=False), list[float]()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        probe = Probe(Path(scratch))

        def measure(programs: list[Program], case: Case) -> list[list[Sample]]:
            return interleave(case.name, [partial(it.run, case, probe) for it in programs], args.rounds)

        languages = {"C": [in_c(mpi) for mpi in [*others, tutti]]}
        if args.python:
            found = [mpi.with_env(LD_LIBRARY_PATH=f"{installed(mpi.name)}/lib") for mpi in others]
            languages["mpi4py"] = [in_python(mpi, args.python) for mpi in [*found, as_theirs]]
        mpich, openmpi = peers(["mpich4", "openmpi"], tcp=False)
        interfaces = {"MPICH's ABI": in_c(as_theirs, mpich), "Open MPI's ABI": in_c(as_theirs, openmpi)}
        interfaces |= {name: in_fortran(args.prefix, flags) for name, flags in FORTRAN.items()}
        for ranks in args.ranks:
            sized = [case._replace(ranks=ranks) for case in cases]
            for name, programs in languages.items():
                mpis = [it.mpi for it in programs]
                ratios += table(
                    f"{name}, {ranks} ranks (µs)", sized, mpis, partial(measure, programs)
                ).values()
            print_head(f"Over C, {ranks} ranks", ["C (µs)", *interfaces])
            for case in sized:
                standard, *rest = measure([languages["C"][-1], *interfaces.values()], case)
                ratios += (row := [ratio(samples, [standard]) for samples in rest])
                print_row(f"`{case.name}`", [cell(standard), *(f"{it:.2f}" for it in row)])
    return int(FAILED in ratios)


if __name__ == "__main__":
    sys.exit(main())
