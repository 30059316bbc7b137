#!/usr/bin/env python3
"""Simulates Tutti's collectives, and on the same platform those that SMPI's mpich and ompi selectors choose.

Times are in microseconds. A dash means that the simulator did not finish this size, or a smaller one.
A blank is a case that is left out because its ranks would hold more than 256 MiB together.
"""

import argparse
import json
import os
import select
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
SELECTORS = ["mpich", "ompi"]
MOST_BYTES = 256 << 20

Command = list[str | Path]


class Case(NamedTuple):
    """One call. Its size is the bytes of a vector, or of one rank's block."""

    name: str
    size: int

    def fits(self, ranks: int) -> bool:
        every_block = self.name in {"allgather", "alltoall", "reduce_scatter"}
        return self.size * ranks * (ranks if every_block else 1) <= MOST_BYTES


CASES = [
    Case("barrier", 0),
    *(Case(name, size) for name in ["bcast", "reduce", "allreduce"] for size in [8, 16 << 10, 1 << 20]),
    *(Case(name, size) for name in ["gather", "scatter"] for size in [8, 16 << 10]),
    *(Case(name, size) for name in ["allgather", "alltoall", "reduce_scatter"] for size in [8, 2 << 10]),
]


def run_until_stuck(command: Command, cases: list[Case], limit: float) -> Iterator[float]:
    """The times that one job prints before it ends, or has printed nothing for `limit` seconds."""
    arguments = [str(word) for case in cases for word in case]
    with subprocess.Popen(
        [*command, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0, process_group=0
    ) as job:
        assert job.stdout
        try:
            while select.select([job.stdout], [], [], limit)[0] and (line := job.stdout.readline()):
                yield float(line)
        finally:
            os.killpg(job.pid, signal.SIGTERM)


def measure(command: Command, ranks: int, limit: float) -> list[str]:
    """A cell for each case. Starting a job is dear, so another is started only to get past a failure."""
    left, cells = [case for case in CASES if case.fits(ranks)], {}
    while left:
        for seconds in run_until_stuck(command, left, limit):
            cells[left.pop(0)] = f"{seconds * 1e6:,.{0 if seconds >= 1e-4 else 1}f}"
        failed = [case for case in left if case.name == left[0].name]
        cells |= dict.fromkeys(failed, "-")
        left = left[len(failed) :]
    return [cells.get(case, "") for case in CASES]


def command_line() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ranks", nargs="+", type=int)
    parser.add_argument("--prefix", type=Path, required=True, help="where Tutti is installed")
    parser.add_argument("--platform", type=Path, default=HERE / "../../examples/platforms/fat-tree.xml")
    parser.add_argument("--per-host", type=int, default=1, help="ranks on each of node0, node1...")
    parser.add_argument("--seconds", type=float, default=30, help="real time for one case (default: 30)")
    parser.add_argument("--keep", type=Path, help="a file that keeps SMPI's times for later runs")
    return parser.parse_args()


def main() -> None:
    args = command_line()
    kept: dict[str, list[str]] = json.loads(args.keep.read_text()) if args.keep and args.keep.exists() else {}
    columns = {"Collective": [case.name for case in CASES], "Bytes": [f"{case.size:,}" for case in CASES]}
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs, hosts = (Path(folder, name) for name in ["ours", "theirs", "hosts"])
        subprocess.run([args.prefix / "bin/mpicc", "-O2", HERE / "collectives.c", "-o", ours], check=True)
        subprocess.run(["smpicc", "-O2", HERE / "collectives.c", "-o", theirs], check=True)
        for ranks in args.ranks:
            hosts.write_text("".join(f"node{rank // args.per_host}\n" for rank in range(ranks)))
            job: Command = ["-np", str(ranks), "-hostfile", hosts]
            mpiexec: Command = [args.prefix / "bin/mpiexec", "--simulate", args.platform, "--compute", "off"]
            columns[f"Tutti, {ranks:,}"] = measure([*mpiexec, *job, ours], ranks, args.seconds)
            for selector in SELECTORS:
                key = f"{selector} {args.platform.name} {ranks} {args.per_host} {CASES}"
                if key not in kept:
                    settings = [f"coll-selector:{selector}", "simulate-computation:no", "privatization:no"]
                    smpirun = [
                        "smpirun",
                        "-platform",
                        args.platform,
                        *(f"--cfg=smpi/{it}" for it in settings),
                    ]
                    kept[key] = measure([*smpirun, *job, theirs], ranks, args.seconds)
                    if args.keep:
                        args.keep.write_text(json.dumps(kept))
                columns[f"`{selector}`, {ranks:,}"] = kept[key]
    for row in [columns, ["---", *["--:"] * (len(columns) - 1)], *zip(*columns.values(), strict=True)]:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
