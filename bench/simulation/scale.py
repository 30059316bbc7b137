#!/usr/bin/env python3
"""Times the simulator itself on halo.c, beside SimGrid's smpirun, and measures the memory that it takes."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
SOURCE = HERE / "halo.c"


def available_bytes() -> int:
    fields = Path("/proc/meminfo").read_text().split()
    return int(fields[fields.index("MemAvailable:") + 1]) * 1024


def measure(name: str, ranks: int, command: list[str | Path]) -> None:
    """Memory is what the whole machine loses meanwhile, so that the kernel's share counts."""
    before = least = available_bytes()
    start = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as job:
        while job.poll() is None:
            least = min(least, available_bytes())
            time.sleep(0.02)
        seconds, (printed, _) = time.monotonic() - start, job.communicate()
    result = printed.strip() if job.returncode == 0 else f"exit status {job.returncode}"
    print(f"| {name} | {ranks} | {seconds:.1f} | {(before - least) / 2**30:.2f} | {result} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ranks", nargs="*", type=int, default=[1024, 4096], help="(default: 1024 4096)")
    parser.add_argument("--prefix", type=Path, required=True, help="where Tutti is installed")
    parser.add_argument("--platform", type=Path, default=HERE / "../../examples/platforms/fat-tree.xml")
    parser.add_argument("--seconds", type=int, default=120, help="smpirun's time limit (default: 120)")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs, hosts = (Path(folder, name) for name in ["ours", "theirs", "hosts"])
        subprocess.run([args.prefix / "bin/mpicc", "-O2", SOURCE, "-o", ours], check=True)
        subprocess.run(["smpicc", "-O2", SOURCE, "-o", theirs], check=True)
        print("| Simulator | Ranks | Wall time, s | Memory, GiB | Predicted |\n|---|--:|--:|--:|--:|")
        for ranks in args.ranks:
            hosts.write_text("".join(f"node{rank}\n" for rank in range(ranks)))
            job: list[str | Path] = ["-np", str(ranks), "-hostfile", hosts]
            for compute in ["off", "on"]:
                mpiexec = [args.prefix / "bin/mpiexec", "--simulate", args.platform, "--compute", compute]
                measure(f"`mpiexec --compute {compute}`", ranks, [*mpiexec, *job, ours])
            smpirun = ["timeout", str(args.seconds), "smpirun", "-platform", args.platform, *job]
            options = ["--cfg=smpi/allreduce:rdb", "--cfg=smpi/simulate-computation:no"]
            measure("`smpirun`, no CPU time", ranks, [*smpirun, *options, theirs])


if __name__ == "__main__":
    main()
