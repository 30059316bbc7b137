"""The command-line options that both runners have."""

import argparse
import re
import shlex
from pathlib import Path


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} must be at least 1")
    return int(text)


def expression(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text}: {error}") from error


def absolute(text: str) -> Path:
    return Path(text).resolve()


def runner_parser(description: str | None, named: str) -> argparse.ArgumentParser:
    """A parser that has --prefix, --launch, --check and --only, which chooses by what is `named`."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--prefix", type=absolute, required=True, help="where Tutti is installed")
    parser.add_argument(
        "--only", type=expression, default="", help=f"a regular expression that {named} must contain"
    )
    parser.add_argument(
        "--launch",
        type=shlex.split,
        default=[],
        metavar="OPTIONS",
        help="more options for mpiexec, as in --launch='--simulate /path/platform.xml'",
    )
    parser.add_argument(
        "--check",
        action="store_true",
        help="run under mpiexec --check and list each error, which fails unless findings.md explains it",
    )
    return parser
