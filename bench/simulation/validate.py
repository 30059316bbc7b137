#!/usr/bin/env python3
"""Calibrates this host, and prints predicted beside measured times, on shared memory and on TCP."""

import argparse
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
TRANSPORTS = {"shared memory": {}, "TCP": {"TUTTI_TRANSPORT": "tcp"}}
ROUNDS = {1000: 4000, 50_000: 500, 3_000_000: 20}  # by the bytes in a message


def output(command: list[str | Path], env: dict[str, str]) -> str:
    return subprocess.run(command, env=os.environ | env, check=True, capture_output=True, text=True).stdout


def median_seconds(command: list[str | Path], env: dict[str, str], runs: int) -> float:
    return statistics.median(float(output(command, env).split()[-1]) for _ in range(runs))


def validate(tools: Path, folder: Path, ranks: int) -> None:
    heat, traffic, platform = folder / "heat", folder / "traffic", folder / "platform.xml"
    for source, program in [(HERE / "../../examples/heat.c", heat), (HERE / "traffic.c", traffic)]:
        output([tools / "mpicc", "-O2", source, HERE / "stopwatch.c", "-o", program], {})
    cases: dict[str, list[str | Path]] = {"heat": [heat]}
    for pattern in ["ring", "incast", "broadcast"]:
        for size, rounds in ROUNDS.items():
            cases[f"{pattern}, {size:,} B"] = [traffic, pattern, str(size), str(rounds)]

    print("| Transport | Program | Measured, ms | Predicted, ms | Error |\n|---|---|--:|--:|--:|")
    mpiexec: list[str | Path] = [tools / "mpiexec", "-n", str(ranks)]
    for transport, env in TRANSPORTS.items():
        platform.write_text(output([tools / "tutti", "calibrate"], env))
        for name, job in cases.items():
            measured = median_seconds([*mpiexec, *job], env, runs=5)
            # Only CPU time makes a prediction vary.
            runs = 5 if name == "heat" else 1
            predicted = median_seconds([*mpiexec, "--simulate", platform, *job], {}, runs)
            times = f"{measured * 1e3:.1f} | {predicted * 1e3:.1f} | {predicted / measured - 1:+.0%}"
            print(f"| {transport} | {name} | {times} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, required=True, help="where Tutti is installed")
    parser.add_argument("--ranks", type=int, default=2, help="at most one for each core (default: 2)")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        validate(args.prefix / "bin", Path(folder), args.ranks)


if __name__ == "__main__":
    main()
