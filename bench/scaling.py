#!/usr/bin/env python3
"""Measure start-up time, connections and memory against job size, on hosts that ssh can reach.

Each job has four ranks a host. To try it on hosts made of namespaces:

    crates/tests/cluster.sh 16 bench/scaling.py --prefix DIR h{1..16}
"""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from options import Options

RANKS_PER_HOST = 4
ROUNDS = 3


def seconds(command: list[str]) -> float:
    """The median time that a command takes."""

    def once() -> float:
        start = time.perf_counter()
        subprocess.run(command, check=True)
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(ROUNDS))


def main() -> None:
    parser = Options(__doc__)
    parser.add_argument("hosts", nargs="+", help="all must see the prefix and the working directory")
    args = parser.parse_args()
    tools = args.prefix / "bin"
    print("hosts  ranks  s: `true`  s: MPI   ring: connections  KiB   all pairs: connections  KiB")
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        program = str(Path(scratch, "scaling").resolve())
        subprocess.run([tools / "mpicc", "-O2", Path(__file__).with_suffix(".c"), "-o", program], check=True)
        for count in (2**power for power in range(len(args.hosts).bit_length())):
            hosts = ",".join(f"{host}:{RANKS_PER_HOST}" for host in args.hosts[:count])
            launch = [str(tools / "mpiexec"), "--hosts", hosts]
            bare, whole = seconds([*launch, "true"]), seconds([*launch, program, "start"])
            ring, ring_kib, pairs, pairs_kib = subprocess.check_output([*launch, program], text=True).split()
            print(
                f"{count:5}{count * RANKS_PER_HOST:7}{bare:11.3f}{whole:8.3f}"
                f"{ring:>20}{ring_kib:>5}{pairs:>25}{pairs_kib:>5}",
                flush=True,
            )


if __name__ == "__main__":
    main()
