"""Intel's MPI Benchmarks: running one, and reading its tables."""

import math
import sys
from dataclasses import replace
from pathlib import Path

from mpis import PEERS, Mpi, installed
from sampling import FAILED, Case, Sample, run_job

COLLECTIVES = (
    "Allgather Allgatherv Allreduce Alltoall Alltoallv Barrier Bcast Gather Gatherv Reduce Reduce_scatter "
    "Scatter Scatterv"
)
FOR_ANY_RANKS = {
    "IMB-MPI1": f"Sendrecv Exchange {COLLECTIVES} Reduce_scatter_block",
    # The forms without `_pure` spend most of their time in a computation of their own.
    "IMB-NBC": " ".join(f"I{name.lower()}_pure" for name in COLLECTIVES.split()),
    "IMB-RMA": "One_put_all One_get_all All_put_all All_get_all Put_all_local Exchange_put Exchange_get",
}
FOR_TWO_RANKS = {
    "IMB-MPI1": "PingPong PingPing Uniband Biband Reduce_local",
    "IMB-RMA": "Unidir_put Unidir_get Bidir_put Bidir_get Put_local Truly_passive_put Accumulate "
    "Get_accumulate Fetch_and_op Compare_and_swap",
}
TIME_COLUMNS = ("t_max[usec]", "t[usec]", "t_pure[usec]")
TIME_LIMIT_S = 8
BUILT_FOR_OPENMPI = PEERS / "imb-openmpi"


def able_to_run(peers: list[Mpi]) -> list[Mpi]:
    """Those peers for which there are programs, set up so that the programs find their library."""
    able = [mpi for mpi in peers if mpi.name != "openmpi" or (BUILT_FOR_OPENMPI / "IMB-RMA").exists()]
    if able != peers:
        print(f"openmpi is left out, as {BUILT_FOR_OPENMPI} has no programs: see bench/README.md")
    if not able:
        sys.exit("no peer is left")
    return [replace(mpi, env=mpi.env | {"LD_LIBRARY_PATH": f"{PEERS}/{mpi.name}/lib"}) for mpi in able]


def benchmarks(ranks: int) -> list[Case]:
    suites = [*FOR_TWO_RANKS.items()] * (ranks == 2) + [*FOR_ANY_RANKS.items()]
    return [Case(name, suite, ranks) for suite, names in suites for name in names.split()]


def repetitions(case: Case) -> str:
    """The most repetitions for one size, the most MiB that they move, and the most that end an epoch each."""
    if case.name.endswith("band"):
        return "100,1"  # each is a window of 64 messages
    return "2000,32,500" if case.ranks == 2 else "60,2,30"


def tables(output: str) -> dict[tuple[str, int], float]:
    """Microseconds, by mode and size."""
    figures = {}
    mode = ""
    columns: list[str] = []
    for words in map(str.split, output.splitlines()):
        if "MODE:" in words:
            mode = words[-1].lower()
        elif "#repetitions" in words:
            columns = words
        elif words and words[0].isdigit() and len(words) == len(columns):
            row = dict(zip(columns, map(float, words), strict=True))
            times = [row[column] for column in TIME_COLUMNS if column in row]
            figures[mode, int(row.get("#bytes", 0))] = times[0] if times else 1e6 / max(row["Msg/sec"], 1)
    return figures


def run(mpi: Mpi, case: Case, sizes: Path) -> Sample:
    """Runs the sizes that a file lists. A run that is cut short gives those that it reached."""
    # No other policy obeys the limit on MiB. Its trial run of each size does for a warm-up.
    policy = ["-iter_policy", "dynamic", "-warm_up", "off"]
    options = ["-npmin", str(case.ranks), "-iter", repetitions(case), *policy]
    program = (BUILT_FOR_OPENMPI if mpi.name == "openmpi" else installed("intel") / "bin") / case.program
    job = run_job(mpi, case, [program, *options, "-msglen", sizes, case.name], TIME_LIMIT_S)
    table = tables(job.output)
    return Sample(math.fsum(table.values()) if table else FAILED, timed_out=job.timed_out, table=table)
