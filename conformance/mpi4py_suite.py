#!/usr/bin/env python3
"""Run mpi4py's own test suite on an installed Tutti.

On the standard ABI, mpi4py is built from its source package with PREFIX/bin/mpicc, and again whenever
mpi.h has changed. On MPICH's and Open MPI's, its published wheel runs under `mpiexec --drop-in`. Both
are kept under $MPI_PEERS (default ~/.cache/mpi-peers). If CuPy is installed in the virtual environment
there and finds a GPU, the tests use its arrays too.
"""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import check_errors
from arguments import positive, runner_parser
from suite import PEERS

VERSION = "4.1.2"
CACHE = PEERS / f"mpi4py-{VERSION}"
PYTHON, SOURCE, LOG = CACHE / "venv/bin/python", CACHE / "source", CACHE / "build.log"
PIP = (PYTHON, "-m", "pip", "--disable-pip-version-check")
# What builds mpi4py, and what its tests would skip without.
PACKAGES = ("cython==3.3.2", "setuptools==84.2.1", "cffi==2.1.1", "numpy==2.4.6", "pyyaml==6.0.5")
LIBRARIES = {
    "standard": "lib/libmpi_abi.so.1",
    "mpich": "lib/tutti/libmpi.so.12",
    "openmpi": "lib/tutti/libmpi.so.40",
}


def command_line() -> argparse.Namespace:
    parser = runner_parser(__doc__, "the test file's name")
    parser.add_argument("ranks", nargs="*", type=positive, default=[1, 2, 3, 5], help="(default: 1 2 3 5)")
    parser.add_argument("--abi", choices=LIBRARIES, default="standard", help="(default: standard)")
    parser.add_argument("--seconds", type=positive, default=900, help="time limit for one run of the suite")
    args = parser.parse_args()
    if not (args.prefix / LIBRARIES[args.abi]).exists():
        parser.error(f"{args.prefix} has no {LIBRARIES[args.abi]}")
    return args


def prepare(*command: str | Path, **variables: str) -> None:
    with LOG.open("a") as log:
        done = subprocess.run(command, env=os.environ | variables, stdout=log, stderr=log, check=False)
    if done.returncode != 0:
        sys.exit(f"cannot fetch and build mpi4py; see {LOG}")


def fetch() -> None:
    """Sets up the interpreter and the source, which comes last and so marks the work as done."""
    CACHE.mkdir(parents=True, exist_ok=True)
    prepare(sys.executable, "-m", "venv", CACHE / "venv")
    prepare(*PIP, "install", *PACKAGES)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        options = ("--no-binary=mpi4py", "--no-build-isolation", f"--dest={folder}")
        prepare(*PIP, "download", *options, f"mpi4py=={VERSION}")
        prepare("tar", "-xf", f"{folder}/mpi4py-{VERSION}.tar.gz", "-C", folder)
        Path(folder, f"mpi4py-{VERSION}").rename(SOURCE)


def installed(abi: str, prefix: Path) -> Path:
    """The folder that holds mpi4py for an ABI, which is filled on first use."""
    if not SOURCE.exists():
        fetch()
    if abi != "standard":
        target = CACHE / "wheel"
        if not target.exists():
            prepare(*PIP, "install", f"--target={target}", "--only-binary=mpi4py", f"mpi4py=={VERSION}")
        return target
    header = hashlib.sha256((prefix / "include/mpi.h").read_bytes())
    target = CACHE / f"built-{header.hexdigest()[:12]}"
    if not target.exists():
        # The build does not see that mpi.h has changed, and would keep its old objects.
        shutil.rmtree(SOURCE / "build", ignore_errors=True)
        options = (f"--target={target}", "--no-build-isolation")
        prepare(*PIP, "install", *options, SOURCE, MPICC=f"{prefix}/bin/mpicc", CFLAGS="-O0")
    return target


def has_cupy() -> bool:
    probe = [str(PYTHON), "-c", "import cupy; cupy.zeros(1)"]
    return subprocess.run(probe, capture_output=True, check=False).returncode == 0


def passes(args: argparse.Namespace, package: Path, ranks: int, cupy: bool) -> bool:
    launcher = [f"{args.prefix}/bin/mpiexec", *args.launch, "--timeout", str(args.seconds), "--prepend-rank"]
    suite = [str(PYTHON), f"{SOURCE}/test/main.py", "--verbose", "--no-builddir"]
    env = os.environ | {"PYTHONPATH": str(package)}
    if args.abi != "standard":
        launcher.append("--drop-in")
        env["MPI4PY_MPIABI"] = args.abi
    else:
        # The module may have been built for another prefix with the same header.
        env["LD_LIBRARY_PATH"] = f"{args.prefix}/lib"
    if cupy:
        suite.append("--cupy")
    if args.only.pattern:
        suite += ["-i", args.only.pattern]
    log, start = CACHE / f"{args.abi}-{ranks}.log", time.monotonic()
    with log.open("w") as output, tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "check.json")
        status = subprocess.run(
            [*launcher, *(check_errors.options(report) if args.check else []), "-n", str(ranks), *suite],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            check=False,
        ).returncode
        errors = check_errors.errors(report) if report.exists() else []
    are_explained = check_errors.show(f"-n {ranks}", errors)
    text = log.read_text(errors="replace")
    counts = [int(count) for count in re.findall(r"^\[\d+\] Ran (\d+) tests? in ", text, re.MULTILINE)]
    skipped = re.findall(r"^\[\d+\] OK \(skipped=(\d+)\)", text, re.MULTILINE)
    # An error of the check makes the status 1.
    is_over = status == 0 or (
        status == 1 and bool(errors) and len(re.findall(r"^\[\d+\] OK", text, re.MULTILINE)) == ranks
    )
    if is_over and len(counts) == ranks and min(counts) > 0:
        summary = f"{min(counts)} tests, {max(map(int, skipped), default=0)} skipped, none failed"
        print(f"{args.abi} ABI, -n {ranks}: {summary}, in {time.monotonic() - start:.0f} s", flush=True)
        return are_explained
    print(*(line for line in text.splitlines() if not re.search(r" \.\.\. (ok|skipped.*)$", line)), sep="\n")
    print(f"FAIL {args.abi} ABI, -n {ranks}: exit {status}; see {log}", flush=True)
    return False


def main() -> int:
    args = command_line()
    package = installed(args.abi, args.prefix)
    cupy = has_cupy()
    if cupy:
        print("with CuPy's arrays", flush=True)
    results = [passes(args, package, ranks, cupy) for ranks in args.ranks]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
