"""Running FFTW, PETSc and parallel HDF5 from conda environments, each of which was built for one MPI."""

import argparse
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mpis import SOURCES, Mpi, drop_in, installed, peer
from sampling import FAILED, Case, Probe, Sample, interleave, listed, run_job, sample_of

SCRIPTS = {"poisson.py": ["petsc-cg", "petsc-mumps"], "datasets.py": ["hdf5-columns", "hdf5-chunks"]}
PACKAGES = ["mpi4py", "petsc4py", "h5py", "fftw"]


def has(conda: Path, package: str) -> bool:
    return any(conda.glob(f"conda-meta/{package}-[0-9]*"))


def environment(mpi: str, folder: str) -> Path:
    if missing := [name for name in [mpi, *PACKAGES] if not has(Path(folder), name)]:
        raise argparse.ArgumentTypeError(f"{folder} is no conda environment with {', '.join(missing)}")
    return Path(folder).resolve()


def intel_in_place_of_mpich() -> Mpi:
    """Only preloading overrides the search path that conda's libraries carry."""
    home = installed("intel")
    intel = peer("intel", home, tcp=False)
    libraries = f"{home}/lib/libmpi.so.12:{home}/lib/libmpifort.so.12"
    return replace(intel, launcher=[*intel.launcher, "-genv", "LD_PRELOAD", libraries])


@dataclass
class Contender:
    """An MPI, and the environment whose programs it runs."""

    mpi: Mpi
    conda: Path
    fftw: Path


class Applications:
    """The environments' own MPIs, and on MPICH's environment also Intel MPI and Tutti."""

    def __init__(self, prefix: Path, mpich: Path, openmpi: Path | None, intel: bool, scratch: Path) -> None:
        pairs = [(peer("mpich", mpich, tcp=False), mpich)]
        pairs += [(peer("openmpi", openmpi, tcp=False), openmpi)] if openmpi else []
        pairs += [(intel_in_place_of_mpich(), mpich)] if intel else []
        pairs += [(drop_in(prefix, tcp=False), mpich)]
        self.contenders = [
            Contender(mpi.with_env(OMP_NUM_THREADS="1"), conda, build_fftw(mpi.name, conda, scratch))
            for mpi, conda in pairs
        ]
        self.mpis = [it.mpi for it in self.contenders]
        self.probe = Probe(scratch)
        scripts = [Case(name, script, 2) for script, names in SCRIPTS.items() for name in names]
        self.cases = listed(self.contenders[0].fftw) + scripts

    def run(self, contender: Contender, case: Case) -> Sample:
        if contender.mpi.name == "intel" and case.program == "poisson.py":
            return Sample(FAILED, is_left_out=True)  # conda's PETSc needs functions that only MPICH has
        if case.program not in SCRIPTS:
            return sample_of(run_job(contender.mpi, case, [contender.fftw, case.name]))
        python, script = contender.conda / "bin/python", SOURCES / "applications" / case.program
        job = partial(run_job, contender.mpi, case, [str(python), str(script), case.name])
        return self.probe.around(lambda: sample_of(job())) if case.ranks == 2 else sample_of(job())

    def measure(self, case: Case, rounds: int) -> list[list[Sample]]:
        return interleave(case.name, [partial(self.run, it, case) for it in self.contenders], rounds)


def build_fftw(name: str, conda: Path, scratch: Path) -> Path:
    """The environment's mpicc would need conda's compiler."""
    paths = [f"-I{conda}/include", f"-L{conda}/lib", f"-Wl,-rpath,{conda}/lib"]
    libraries = ["-Wl,--no-as-needed", "-lfftw3_mpi", "-lfftw3", "-lmpi", "-lm"]
    return Mpi(name, ["cc", *paths, *libraries], []).build("applications/fftw", scratch)
