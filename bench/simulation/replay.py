#!/usr/bin/env python3
"""Times the replay of halo.c's trace, beside SimGrid's smpirun, and measures the memory that it takes."""

import argparse
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
FAT_TREE = HERE / "../../examples/platforms/fat-tree.xml"
ITERATIONS, EDGE_BYTES = 10, 1024

# The example has 4,096 hosts. Larger jobs get one with 40 hosts to a leaf switch, and 50 leaves to a pod.
EXAMPLE_HOSTS, POD = 4096, 2000


def actions(rank: int, size: int, columns: int) -> str:
    """What `mpiexec -trace-ti` records of a rank of halo.c, without its computing."""
    first = rank - rank % columns
    row = [first + (rank + 1) % columns, first + (rank - 1) % columns]
    neighbors = [*row, (rank + columns) % size, (rank - columns) % size]
    receives = [f"irecv {peer} {side ^ 1} {EDGE_BYTES} 6" for side, peer in enumerate(neighbors)]
    sends = [f"isend {peer} {side} {EDGE_BYTES} 6" for side, peer in enumerate(neighbors)]
    step = "".join(f"{rank} {line}\n" for line in [*receives, *sends, "waitall 8", "allreduce 1 0 0"])
    return f"{rank} init\n{step * ITERATIONS}{rank} finalize\n"


def write_job(folder: Path, size: int) -> None:
    """Writes a trace with a file for each rank, a platform, and a host file."""
    columns = next(count for count in range(1, size + 1) if count * count >= size and size % count == 0)
    names = [f"rank-{rank}.txt" for rank in range(size)]
    for rank, name in enumerate(names):
        (folder / name).write_text(actions(rank, size, columns))
    (folder / "trace").write_text("".join(f"{name}\n" for name in names))
    (folder / "hosts").write_text("".join(f"node{rank}\n" for rank in range(size)))
    platform = FAT_TREE.read_text()
    if size > EXAMPLE_HOSTS:
        pods = -(-size // POD)
        platform = platform.replace("3;16,16,16;1,16,8;", f"3;40,50,{pods};1,40,25;")
        platform = platform.replace(f"0-{EXAMPLE_HOSTS - 1}", f"0-{pods * POD - 1}")
    (folder / "platform.xml").write_text(platform)


def measure(name: str, size: int, command: list[str | Path], folder: Path, runs: int) -> None:
    """Prints the best of some runs. Memory is the largest process's."""
    job = ["-np", str(size), "-platform", "platform.xml", "-hostfile", "hosts", "-replay", "trace"]
    times = []
    for _ in range(runs):
        start = time.monotonic()
        with subprocess.Popen([*command, *job], cwd=folder, stderr=subprocess.PIPE, text=True) as process:
            printed = process.stderr.read() if process.stderr else ""
            _, status, usage = os.wait4(process.pid, 0)
        times.append(time.monotonic() - start)
    found = re.search(r"(?:predicted|Simulation) time ([\d.]+(?: [mu]?s\b)?)", printed)
    result = found[1] if found and status == 0 else f"exit status {os.waitstatus_to_exitcode(status)}"
    print(
        f"| `{name} -replay` | {size} | {min(times):.2f} | {usage.ru_maxrss / 2**20:.2f} | {result} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ranks", nargs="*", type=int, default=[1024, 100_000], help="(default: 1024 100000)")
    parser.add_argument("--prefix", type=Path, required=True, help="where Tutti is installed")
    parser.add_argument(
        "--smpirun-ranks", type=int, default=1024, help="the most for smpirun (default: 1024)"
    )
    args = parser.parse_args()
    print("| Command | Ranks | Wall time, s | Memory, GiB | Predicted |\n|---|--:|--:|--:|--:|")
    for size in args.ranks:
        with tempfile.TemporaryDirectory() as name:
            folder, runs = Path(name), 3 if size <= EXAMPLE_HOSTS else 1
            write_job(folder, size)
            measure("mpiexec", size, [args.prefix.resolve() / "bin/mpiexec"], folder, runs)
            if size <= args.smpirun_ranks:
                # With the algorithm that Tutti uses here.
                measure("smpirun", size, ["smpirun", "--cfg=smpi/allreduce:rdb"], folder, runs)


if __name__ == "__main__":
    main()
