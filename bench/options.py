"""The command-line options that this folder's scripts share."""

import argparse
import math
import sys
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from mpis import WHEELS
from sampling import Case


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} must be at least 1")
    return int(text)


def rank_counts(text: str) -> list[int]:
    return [positive(word) for word in text.split(",")]


def installation(folder: str) -> Path:
    if not Path(folder, "bin/mpicc").exists():
        raise argparse.ArgumentTypeError(f"{folder} has no bin/mpicc")
    return Path(folder).resolve()


def peer_names(text: str) -> list[str]:
    for name in text.split(","):
        if name not in WHEELS:
            raise argparse.ArgumentTypeError(f"there is no peer {name}; choose from {', '.join(WHEELS)}")
    return [name for name in WHEELS if name in text.split(",")]


class Options(argparse.ArgumentParser):
    """A parser that has --prefix."""

    def __init__(self, description: str | None, needs_prefix: bool = True) -> None:
        super().__init__(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
        self.add_argument(
            "--prefix", type=installation, required=needs_prefix, help="where Tutti is installed"
        )

    def add_cases(self) -> None:
        self.add_argument("cases", nargs="*", default=["*"], help="names or patterns (default: all)")

    def add_rounds(self) -> None:
        self.add_argument("--rounds", type=positive, default=3, help="runs behind each figure (default: 3)")

    def add_peers(self) -> None:
        self.add_argument("--peers", type=peer_names, default=",".join(WHEELS), help="(default: %(default)s)")

    def add_ranks(self, default: str = "2,8") -> None:
        self.add_argument("--ranks", type=rank_counts, default=default, help="(default: %(default)s)")

    def add_limits(self) -> None:
        self.add_argument(
            "--worst", type=float, default=math.inf, help="fail if a ratio of the first table is above this"
        )
        self.add_argument(
            "--mean", type=float, default=math.inf, help="fail if their geometric mean is above this"
        )


def choose(known: Sequence[Case], patterns: Sequence[str]) -> list[Case]:
    """The cases that match a pattern, in any letter case. Exits if a pattern matches none."""

    def matches(case: Case, pattern: str) -> bool:
        return fnmatch(case.name.lower(), pattern.lower())

    for pattern in patterns:
        if not any(matches(case, pattern) for case in known):
            names = ", ".join(dict.fromkeys(case.name for case in known))
            print(f"no case matches {pattern}; choose from {names}", file=sys.stderr)
            sys.exit(2)
    return [case for case in known if any(matches(case, pattern) for pattern in patterns)]
