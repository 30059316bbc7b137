#!/usr/bin/env python3
"""Calibrates, and prints predicted beside measured times on two ranks.

The ways between the ranks are shared memory, TCP on this host, and a shaped link between two hosts made
of namespaces, which needs root. The status is 1 unless, on each way, 90% of the programs and all
applications are within 10%.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from sampling import LINE_TOLERANCE, Probe  # noqa: E402

ROUNDS = {1000: 4000, 50_000: 500, 3_000_000: 20}  # by the bytes in a message
TOLERANCE = 0.1
SIMULATED_RUNS = 3
PROBE_INTERVAL = 0.3  # seconds; the probe takes a millisecond, which medians do not notice
STEADY = 0.8  # the part of the probes that must agree
SHAPER = "tc qdisc add dev eth0 root tbf rate 1gbit burst 4kb latency 100ms"

Command = list[str | Path]


class Way(NamedTuple):
    """How the ranks reach each other."""

    title: str
    runs: int
    transport: str = "auto"
    hosts: tuple[str, ...] = ()  # as options of mpiexec


WAYS = {
    "shm": Way("Shared memory", 9),
    "tcp": Way("TCP", 9, transport="tcp"),
    "shaped": Way("1 Gbit/s", 3, hosts=("--hosts", "h1,h2")),
}


class Program(NamedTuple):
    """A job, and where its output has the time."""

    command: Command
    figure: str = r"(\S+)\s*\Z"
    seconds_per_unit: float = 1
    is_application: bool = False


@dataclass
class Series:
    """A platform and real times, all from one distance between the cores."""

    line: float
    platform: str
    is_steady: bool
    seconds: dict[str, list[float]]


def output(command: Command, transport: str = "auto") -> str:
    env = os.environ | {"TUTTI_TRANSPORT": transport, "OMP_NUM_THREADS": "1"}
    run = subprocess.run(
        command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    if run.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} has failed:\n{run.stderr}")
    return run.stdout


def seconds(launcher: Command, program: Program, transport: str = "auto") -> float:
    text = output([*launcher, *program.command], transport)
    return float(re.findall(program.figure, text)[-1]) * program.seconds_per_unit


def programs(args: argparse.Namespace, folder: Path) -> dict[str, Program]:
    heat, traffic, applications = folder / "heat", folder / "traffic", HERE.parent / "applications"
    for source, program in [(HERE / "../../examples/heat.c", heat), (HERE / "traffic.c", traffic)]:
        output([args.prefix / "bin/mpicc", "-O2", source, HERE / "stopwatch.c", "-o", program])
    found = {"Heat": Program([heat])}
    for pattern in ["ring", "incast", "broadcast"]:
        for size, rounds in ROUNDS.items():
            found[f"{pattern.title()}, {size:,} B"] = Program([traffic, pattern, str(size), str(rounds)])
    if args.lammps:
        command = ["--drop-in", args.lammps, "-log", "none", "-in", applications / "liquid.lammps"]
        found["LAMMPS"] = Program(command, r"Loop time of (\S+)", is_application=True)
    if args.petsc:
        command = ["--drop-in", args.petsc, applications / "poisson.py", "petsc-cg"]
        found["PETSc"] = Program(command, seconds_per_unit=1e-6, is_application=True)
    return found


def is_quiet() -> bool:
    """Whether this is the only thread that wants a core, once the last job's have ended."""
    for _ in range(5):
        if Path("/proc/loadavg").read_text().split()[3].startswith("1/"):
            return True
        time.sleep(0.002)
    return False


def is_alike(line: float, other: float) -> bool:
    return line / LINE_TOLERANCE <= other <= line * LINE_TOLERANCE


def watched(calibrate: Callable[[], str], probe: Probe) -> tuple[str, float, bool]:
    """A platform, the cores' usual distance during its calibration, and whether they kept to that."""
    lines = [probe.line()]
    with ThreadPoolExecutor() as pool:
        platform = pool.submit(calibrate)
        while not wait([platform], PROBE_INTERVAL).done:
            lines.append(probe.line())
    usual = statistics.median_low(lines)
    is_steady = statistics.mean(is_alike(usual, line) for line in lines) >= STEADY
    return platform.result(), usual, is_steady


def measure(
    calibrate: Callable[[], str], jobs: dict[str, Callable[[], float]], runs: int, probe: Probe, limit: float
) -> Series:
    """Takes the jobs in turn. The machine's state before and after decides what counts, never a time.

    After `limit` seconds everything counts, and the series tells whether that has made a difference.
    """
    deadline = time.monotonic() + limit
    all_series: list[Series] = []
    while True:
        is_late = time.monotonic() > deadline
        if not (is_late or is_quiet()):
            continue
        line = probe.line()
        series = next((it for it in all_series if is_alike(it.line, line)), None)
        if is_late and all_series:
            series = max(all_series, key=lambda it: sum(map(len, it.seconds.values())))
        if series is None:
            platform, usual, is_steady = watched(calibrate, probe)
            is_steady = is_steady and is_quiet()
            if is_steady or time.monotonic() > deadline:
                all_series.append(Series(usual, platform, is_steady, {name: [] for name in jobs}))
            continue
        name, figures = min(series.seconds.items(), key=lambda it: len(it[1]))
        if len(figures) == runs:
            return series
        figure = jobs[name]()
        is_steady = is_quiet() and is_alike(series.line, line) and is_alike(series.line, probe.line())
        if is_steady or is_late:
            figures.append(figure)
            series.is_steady &= is_steady


def validate(key: str, args: argparse.Namespace, folder: Path) -> bool:
    way, tools, cases = WAYS[key], args.prefix / "bin", programs(args, folder)
    placing = [*way.hosts, *(["-N", "1"] if way.hosts else []), "-n", "2"]
    pinned = ["taskset", "-c", "0"] if way.hosts else []
    calibrate = partial(output, [*pinned, tools / "tutti", "calibrate", *way.hosts], way.transport)
    launcher = [*pinned, tools / "mpiexec", *placing]
    jobs: dict[str, Callable[[], float]]
    jobs = {name: partial(seconds, launcher, it, way.transport) for name, it in cases.items()}
    series = measure(calibrate, jobs, args.runs or way.runs, Probe(folder), args.seconds)
    platform = (args.keep or folder) / f"{key}.xml"
    platform.write_text(series.platform)

    print(f"\n{way.title}, with {series.line:.2f} µs for a cache line between the cores:\n")
    if not series.is_steady:
        print("The machine was busy or its cores kept moving, so these figures mix its states.\n")
    print("| Program | Measured, ms | Range | Predicted, ms | Error |\n|---|--:|--:|--:|--:|")
    hits: dict[bool, list[bool]] = {False: [], True: []}
    simulator = [tools / "mpiexec", "--simulate", platform, *placing]
    for name, program in cases.items():
        real = series.seconds[name]
        measured = statistics.median(real)
        predicted = statistics.median(seconds(simulator, program) for _ in range(SIMULATED_RUNS))
        error, spread = predicted / measured - 1, f"{min(real) * 1e3:.4g} to {max(real) * 1e3:.4g}"
        print(
            f"| {name} | {measured * 1e3:.4g} | {spread} | {predicted * 1e3:.4g} | {error:+.1%} |", flush=True
        )
        hits[program.is_application].append(abs(error) <= TOLERANCE)
    counts = [f"{sum(it)} of {len(it)}" for it in hits.values()]
    print(
        f"\n{way.title}: {counts[0]} programs and {counts[1]} applications are within {TOLERANCE:.0%}.",
        flush=True,
    )
    return statistics.mean(hits[False]) >= 0.9 and all(hits[True])


def shape_hosts() -> None:
    """Shapes what each host sends. Each gets one of the cores, since it knows nothing of the other's rank."""
    output(["sh", "-c", SHAPER])
    output(["ssh", "h2", f"{SHAPER} && taskset -cp 1 $(cat /run/cluster/h2.sshd)"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, required=True, help="where Tutti is installed")
    parser.add_argument("--way", choices=WAYS, action="append", help="may be repeated (default: shm and tcp)")
    parser.add_argument("--lammps", type=Path, metavar="LMP", help="LAMMPS, built for MPICH or Open MPI")
    parser.add_argument(
        "--petsc", type=Path, metavar="PYTHON", help="a Python with petsc4py and mpi4py, likewise"
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a folder to leave the platforms in")
    parser.add_argument(
        "--seconds",
        type=float,
        default=120,
        help="how long each way waits for a steady machine (default: 120)",
    )
    parser.add_argument("--runs", type=int, help="real runs of each program (default: 9, or 3 if shaped)")
    parser.add_argument("--on-hosts", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    args.prefix = args.prefix.resolve()
    passes = []
    for name in ["shaped"] if args.on_hosts else args.way or ["shm", "tcp"]:
        if WAYS[name].hosts and not args.on_hosts:
            cluster = HERE / "../../crates/tests/cluster.sh"
            passes.append(subprocess.call([cluster, "2", sys.executable, *sys.argv, "--on-hosts"]) == 0)
            continue
        if args.on_hosts:
            shape_hosts()
        with tempfile.TemporaryDirectory() as folder:
            passes.append(validate(name, args, Path(folder)))
    return int(not all(passes))


if __name__ == "__main__":
    sys.exit(main())
