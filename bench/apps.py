#!/usr/bin/env python3
"""Time PETSc, FFTW and parallel HDF5 in a conda environment, on its own MPICH and under --drop-in.

Figures are microseconds for one step of a program in applications/, without start-up. Each checks its result.
"""

import argparse
import contextlib
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from mpis import SOURCES, Mpi, drop_in, mpich
from options import Options, choose
from sampling import FAILED, Case, Probe, Sample, interleave, listed, run_job, sample_of
from table import table

FOLDER = SOURCES / "applications"
SCRIPTS = {"poisson.py": ["petsc-cg", "petsc-mumps"], "datasets.py": ["hdf5-columns", "hdf5-chunks"]}
PACKAGES = ["mpich", "mpi4py", "petsc4py", "h5py", "fftw"]


def environment(folder: str) -> Path:
    if missing := [name for name in PACKAGES if not any(Path(folder).glob(f"conda-meta/{name}-[0-9]*"))]:
        raise argparse.ArgumentTypeError(f"{folder} is no conda environment with {', '.join(missing)}")
    return Path(folder).resolve()


def build_fftw(conda: Path, scratch: Path) -> Path:
    """The environment's mpicc would need conda's compiler."""
    paths = [f"-I{conda}/include", f"-L{conda}/lib", f"-Wl,-rpath,{conda}/lib"]
    libraries = ["-Wl,--no-as-needed", "-lfftw3_mpi", "-lfftw3", "-lmpi", "-lm"]
    return Mpi("conda", ["cc", *paths, *libraries], []).build("applications/fftw", scratch)


def main() -> int:
    parser = Options(__doc__)
    parser.add_argument("--conda", type=environment, required=True, help=f"has {', '.join(PACKAGES)}")
    parser.add_cases()
    parser.add_ranks()
    parser.add_rounds()
    args = parser.parse_args()
    mpis = [mpich("mpich", args.conda, tcp=False), drop_in(args.prefix, tcp=False)]
    mpis = [replace(mpi, env=mpi.env | {"OMP_NUM_THREADS": "1"}) for mpi in mpis]
    ratios: list[float] = []
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        fftw, probe = build_fftw(args.conda, Path(scratch)), Probe(Path(scratch))
        known = listed(fftw) + [Case(name, script, 2) for script, names in SCRIPTS.items() for name in names]
        cases = choose(known, args.cases)

        def run(mpi: Mpi, case: Case) -> Sample:
            if case.program not in SCRIPTS:
                return sample_of(run_job(mpi, case, [fftw, case.name]))
            job = partial(run_job, mpi, case, [args.conda / "bin/python", FOLDER / case.program, case.name])
            return probe.around(lambda: sample_of(job())) if case.ranks == 2 else sample_of(job())

        def measure(case: Case) -> list[list[Sample]]:
            return interleave(case.name, [partial(run, mpi, case) for mpi in mpis], args.rounds)

        for ranks in args.ranks:
            sized = [case._replace(ranks=ranks) for case in cases]
            ratios += table(f"{ranks} ranks (us)", sized, mpis, measure).values()
    return int(FAILED in ratios)


if __name__ == "__main__":
    sys.exit(main())
