"""A job of soak.c, and what can be seen of it from outside."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from mpis import Mpi

PATIENCE_S = 20  # for a sign of life, or for processes to go
OWN_FILES = {"stdout", "stderr", "soak.data"}
EXACT_HEAP = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}  # cached blocks would count as in use


def usage(pid: int) -> dict[str, int]:
    """What a process holds. It is empty if the process has ended."""
    folder = Path(f"/proc/{pid}")
    with contextlib.suppress(OSError, KeyError):
        status = dict(re.findall(r"(\w+):\s+(\d+)", (folder / "status").read_text()))
        return {
            "resident KiB": int(status["VmRSS"]),
            "descriptors": len(list((folder / "fd").iterdir())),
            "mappings": (folder / "maps").read_text().count("\n"),
            "threads": int(status["Threads"]),
        }
    return {}


class WatchedJob:
    """A running job. It has a folder of its own, by which its processes are known even when orphaned."""

    def __init__(self, mpi: Mpi, ranks: int, command: list[str], scratch: Path) -> None:
        self.command = command
        self.folder = Path(tempfile.mkdtemp(dir=scratch)).resolve()
        words = [*mpi.launch(ranks), *command]
        self.name = shlex.join([*(f"{name}={value}" for name, value in mpi.env.items()), *words])
        with (self.folder / "stdout").open("w") as stdout, (self.folder / "stderr").open("w") as stderr:
            self.launcher = subprocess.Popen(
                words,
                cwd=self.folder,
                env=os.environ | mpi.env | EXACT_HEAP | {"TMPDIR": str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )
        self.bytes_read = 0

    def reports(self) -> list[list[int]]:
        """The lines that ranks have printed since the last call."""
        with (self.folder / "stdout").open("rb") as stdout:
            stdout.seek(self.bytes_read)
            lines = [line for line in stdout if line.endswith(b"\n")]
        self.bytes_read += sum(map(len, lines))
        return [[int(word) for word in line.split()] for line in lines]

    def errors(self) -> str:
        return (self.folder / "stderr").read_text(errors="replace")

    def processes(self) -> dict[int, list[str]]:
        """The command line of each living process of the job."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (process / "cwd").readlink() == self.folder:
                    found[int(process.name)] = (process / "cmdline").read_text().split("\0")[:-1]
        return found

    def ranks(self) -> list[int]:
        return sorted(pid for pid, words in self.processes().items() if words == self.command)

    def finish(self) -> list[str]:
        """Waits for the job to end, removes what it leaves, and tells what was wrong."""
        deadline = time.monotonic() + PATIENCE_S
        while (self.launcher.poll() is None or self.processes()) and time.monotonic() < deadline:
            time.sleep(0.02)
        survivors = Counter(Path(words[0]).name for words in self.processes().values() if words)
        faults = [f"{count} of {name} still ran after {PATIENCE_S} s" for name, count in survivors.items()]
        self.kill()
        return faults + [f"left {file.name}" for file in self.folder.iterdir() if file.name not in OWN_FILES]

    def kill(self) -> None:
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.launcher.wait()
